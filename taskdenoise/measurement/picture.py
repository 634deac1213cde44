"""The phantom, marked with where it was measured. Needs no matplotlib."""

import base64
import io

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

from taskdenoise.measurement.results import Measurement
from taskdenoise.measurement.summary import insert_colours

CAPTION = "Inserts are circled and numbered in the order of the tables, and the noise was read in the squares."
_SQUARES = "#f0e442"


def marked_picture(measurement: Measurement, side: int) -> Image.Image:
    """`side` is the longer one, in pixels."""
    across, shape = measurement.settings["axis"], np.array(measurement.settings["slice_shape"][::-1])
    pixel_mm = np.delete(measurement.settings["spacing_mm"], across)[::-1]
    per_mm = side / max(shape * pixel_mm)

    def box(at: list[float], width_mm: ArrayLike, shift: float = 0.5) -> list[float]:
        centre, half = (np.delete(at, across)[::-1] + shift) * pixel_mm, np.divide(width_mm, 2)
        return list(np.ravel([centre - half, centre + half]) * per_mm)

    size = np.rint(shape * pixel_mm * per_mm).astype(int).clip(min=1)
    picture = Image.open(io.BytesIO(base64.b64decode(measurement.picture))).resize(size.tolist()).convert("RGB")
    pen, line = ImageDraw.Draw(picture), max(1, side // 240)
    if noise := measurement.noise:
        for at in noise.squares:
            pen.rectangle(box(at, noise.size * pixel_mm, noise.size % 2 / 2), outline=_SQUARES, width=line)
    for number, (each, colour) in enumerate(zip(measurement.inserts, insert_colours(measurement), strict=True), 1):
        if each.diameter_mm:
            pen.ellipse(corners := box(each.at, each.diameter_mm), outline=colour, width=line)
            place = corners[2] + 2 * line, corners[1] - 3 * line
            pen.text(
                place, str(number), "white", anchor="lm", font_size=11 * line, stroke_width=2 * line, stroke_fill=colour
            )
    return picture
