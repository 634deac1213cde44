"""The parts of a one-file HTML report, for a screen and for paper. All text that is given stays text."""

import base64
import io
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DOTS_AN_INCH = 150
_STYLE = """
body{font:15px/1.45 system-ui,sans-serif;color:#1a1a1a;background:#fff;max-width:54em;margin:2em auto;padding:0 1em}
h1{font-size:1.6em;margin:0} h2{font-size:1.2em;margin:1.6em 0 .4em;border-bottom:1px solid #bbb}
h3{font-size:1em;margin:1.1em 0 .3em} h1,h2,h3{break-after:avoid} p{margin:.45em 0}
h1,h2,h3,p,td,dd{overflow-wrap:anywhere} .aside,figcaption{color:#555;font-size:.9em}
.verdict{border-left:5px solid #555;background:#f4f4f4;padding:.3em .9em;margin:.7em 0}
figure{margin:.8em 0} img{width:100%;display:block}
table{border-collapse:collapse;margin:.6em 0;font-size:.92em;font-variant-numeric:tabular-nums}
td,th{padding:.2em .65em;text-align:right;border-bottom:1px solid #ddd;vertical-align:bottom}
td{overflow-wrap:break-word} th{border-bottom-color:#555} td:first-child,th:first-child{text-align:left}
td:first-child{overflow-wrap:anywhere} .table{overflow-x:auto}
i{display:inline-block;width:.75em;height:.75em;margin-right:.45em}
dl{margin:.4em 0} dt{font-weight:600;float:left;margin-right:.4em} dd{margin:0 0 .3em}
figure,tr,dd,.verdict,.short{break-inside:avoid} *{print-color-adjust:exact;-webkit-print-color-adjust:exact}
@page{margin:16mm} @media print{body{font-size:10pt;max-width:none;margin:0;padding:0} .table{overflow:visible}}
"""
_MOST_ROWS_KEPT_TOGETHER = 12


def page(title: str, parts: Iterable[str]) -> str:
    head = f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>'
    head += f'<meta name="viewport" content="width=device-width"><style>{_STYLE}</style>'
    return "\n".join([head, heading(title, 1), *parts, "</html>"])


def heading(text: str, level: int = 2) -> str:
    return f"<h{level}>{escape(text)}</h{level}>"


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def aside(text: str) -> str:
    return f'<p class="aside">{escape(text)}</p>'


def verdict(lead: str, sentences: Iterable[str], colour: str = "#555555") -> str:
    first, *others = map(escape, sentences)
    body = "".join(
        f"<p>{text}</p>" for text in (f"<strong>{escape(lead)}</strong> {first}" if lead else first, *others)
    )
    return f'<div class="verdict" style="border-color:{colour}">{body}</div>'


def table(columns: Mapping[str, Sequence[str]], colours: Sequence[str] = ()) -> str:
    """`colours` puts a swatch before each row."""
    rows = ["".join(f"<th>{escape(title)}</th>" for title in columns)]
    for k, (first, *others) in enumerate(zip(*columns.values(), strict=True)):
        swatch = f'<i style="background:{colours[k]}"></i>' if colours else ""
        rows.append(f"<td>{swatch}{escape(first)}</td>" + "".join(f"<td>{escape(cell)}</td>" for cell in others))
    head, *body = (f"<tr>{row}</tr>" for row in rows)
    kind = "table short" if len(body) <= _MOST_ROWS_KEPT_TOGETHER else "table"
    return f'<div class="{kind}"><table><thead>{head}</thead>{"".join(body)}</table></div>'


def together(parts: Iterable[str]) -> str:
    """Keep these on one printed page."""
    return f'<div class="short">{"".join(parts)}</div>'


def definitions(terms: Mapping[str, str]) -> str:
    return "<dl>" + "".join(f"<dt>{escape(term)}</dt><dd>{escape(text)}</dd>" for term, text in terms.items()) + "</dl>"


def figure(drawn: "Figure", caption: str) -> str:
    source, text = f"data:image/png;base64,{base64.b64encode(png(drawn)).decode()}", escape(caption)
    return f'<figure><img alt="{text.partition(". ")[0]}" src="{source}"><figcaption>{text}</figcaption></figure>'


def png(*drawn: "Figure") -> bytes:
    """Return the figures one below the other."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    parts = []
    for each in drawn:
        each.set_dpi(_DOTS_AN_INCH)
        canvas = FigureCanvasAgg(each)
        canvas.draw()
        parts.append(np.asarray(canvas.buffer_rgba())[..., :3])
    buffer, notes = io.BytesIO(), PngInfo()
    notes.add_text("Software", "TaskDenoise")
    Image.fromarray(np.concatenate(parts)).save(buffer, "png", pnginfo=notes, dpi=(_DOTS_AN_INCH,) * 2)
    return buffer.getvalue()
