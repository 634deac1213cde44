import re
import zipfile
from dataclasses import replace
from html import unescape
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote

import numpy as np
from matplotlib.colors import to_hex
from PIL import Image

from taskdenoise.cli.ownership import check_replaceable
from taskdenoise.evaluation import figures
from taskdenoise.evaluation.findings import ContrastDetail, DoseCurve, Pictures, Threshold
from taskdenoise.evaluation.presentation import colours_of, method_name
from taskdenoise.evaluation.report_page import MOST_WITH_CURVES, report_page
from taskdenoise.evaluation.results import Evaluation, LesionResult, Row

THEIRS = "_<b>$\\x$"
SETTINGS = {"observer": "npw", "seed": 0, "look": "natural", "strength": 1.0, "sigma": 0.0}
FACTS = {"at": (1, 20, 30), "kind": "sphere", "diameter_mm": 6.0, "contrast": -15.0, "scan_noise": 20.0}


def lesion(name="Liver", gain=0.3):
    def row(method, sigma, change):
        paired = change, change - 0.1, change + 0.1
        return Row(name, method, sigma, 2 + change, 1.7 + change, 2.3 + change, 0.9, *paired, *[None] * 3, 1, 2, 3, 0.8)

    rows = [row("none", 0, 0), row("fast", 0, gain), row("fast", 2, gain / 2), row(THEIRS, 0, -0.5)]
    methods, image = ("none", "fast", THEIRS), np.arange(64).reshape(8, 8).tolist()
    curves = {f"{method}, 0": [1.0, 0.5, 0.2] for method in methods}
    return LesionResult(
        name,
        FACTS | {"ctdi_vol_mgy": 8.0},
        100,
        rows,
        verdict=f"{'Better' if gain > 0 else 'Worse'}: so it was found.",
        method="fast",
        frequencies=[0, 0.1, 0.2],
        noise_spectra=curves,
        transfer=curves,
        compared=[THEIRS],
        doses=[DoseCurve(method, [50, 100], [1.4, 2], [1.2, 1.8], [1.6, 2.2], 75, 70, 81) for method in methods],
        pictures=Pictures(dict.fromkeys(("truth", *methods), image), [-10, 110], 0.5),
    )


def evaluation(*lesions, survives=None):
    return Evaluation("CT", SETTINGS, {"fast": "f" * 64}, list(lesions), survives, is_complete=True)


def survival():
    cases = [(mm, *each) for mm in (2, 6) for each in (("none", 1), ("fast", 1.3 if mm == 2 else 0.9))]
    found = [Threshold(mm, name, 60 / mm * k, 5, 50, k, k - 0.05, k + 0.05) for mm, name, k in cases]
    return ContrastDetail(FACTS, "fast", 2.5, found, 100, "Worse: lesions of 2 mm need more contrast.")


def words(page):
    return unescape(re.sub(r"<style>.*</style>|<[^>]*>", " ", page, flags=re.DOTALL))


def test_the_verdict_comes_first_and_the_numbers_have_plain_names_and_units():
    page = report_page(evaluation(lesion()))
    assert page.index("so it was found") < page.index("<img") < page.index("<table") < page.index("Methods")
    text = words(page)
    assert all(part in text for part in ("-15.0 HU", "2.30", "+15%", "70% to 81%", "6.00", "30, 20, 1", THEIRS))
    assert "d_prime" not in text

    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(page)
    assert "b" not in dict(tags)
    assert all(found["src"].startswith("data:") for _, found in tags if "src" in found)


def test_a_method_has_one_colour_in_every_figure():
    found = evaluation(result := lesion(), survives=survival())
    wanted = {figures.literal(method_name(method)): colour for method, colour in colours_of(found).items()}
    drawn = [draw(found, result) for draw in (figures.curves_figure, figures.physics_figure)]
    seen = set()
    for figure in (*drawn, figures.map_figure(found), figures.overview_figure(found)):
        (legend,) = figure.legends
        entries = zip(legend.get_texts(), legend.legend_handles, strict=True)
        seen |= {(text.get_text(), to_hex(line.get_color())) for text, line in entries if text.get_text() in wanted}
    assert seen == set(wanted.items())


def test_one_loss_among_many_gains_leads_the_report():
    lesions = [
        replace(lesion(f"Site {k}", -0.3 if k == 4 else 0.3), pictures=None) for k in range(MOST_WITH_CURVES + 1)
    ]
    page = report_page(evaluation(*lesions))
    assert re.search(r"Worse:\s+of 11 lesions .* 1 is harder to detect and 10 are easier.* See Site 4\.", words(page))
    assert page.count("<img") == 1


def test_a_map_alone_gives_a_report_and_a_figure_that_may_be_replaced(tmp_path):
    for name, kind in (("a.html", "report"), ("a.png", "figure")):
        evaluation(survives=survival()).save(tmp_path / name)
        check_replaceable(tmp_path / name, kind)
    assert "39.0 (+30%, worse)" in (tmp_path / "a.html").read_text("utf-8")
    assert Image.open(tmp_path / "a.png").width == 1200


def test_the_results_in_a_scene_of_the_first_release_give_a_report():
    with zipfile.ZipFile(Path(__file__).parents[1] / "released" / "0.5.0" / "applied.mrb") as scene:
        text = scene.read(next(name for name in scene.namelist() if name.endswith(".mrml"))).decode()
    stored = unquote(unescape(re.search(r"TaskDenoise\.Evaluation:([^\"]*)", text)[1]).split(";")[0])
    found = Evaluation.from_json(stored)
    assert found.lesions[0].verdict in words(report_page(found))
