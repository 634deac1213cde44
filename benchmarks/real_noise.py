"""The evaluation's d' with no denoising, over what a phantom's real noise gives.

PHANTOM is In/Philips/S21570 of neurolabusc/dcm_qa_ct, and LCD_CT is data/small_dataset of DIDSR/LCD_CT.
"""

import click
import numpy as np
from scipy import signal

import taskdenoise as td
from benchmarks.common import FOLDER, print_table
from taskdenoise.evaluation.api import study_of
from taskdenoise.evaluation.lesions import KINDS
from taskdenoise.io.reading import read_volume

# Where the lesions' centres lie when the real noise is scored. The evaluation is asked about the middle of each.
HEAD_PARTS = {"air": np.s_[95:112, 255:300, 215:275], "plastic": np.s_[70:90, 192:205, 281:291]}
LCD_PARTS = {"centre": np.s_[0:10, 98:158, 98:158], "side": np.s_[0:10, 103:153, 45:85]}
APART_MM, MARGIN = 4, 10


def cases(phantom, lcd_ct):
    for series, kernel in (("S2020", "soft"), ("S2030", "sharp")):
        volume = read_volume(phantom / series)
        for part, box in HEAD_PARTS.items():
            yield f"Head, {kernel}, {part}", volume.voxels, volume.spacing_mm, box
    volume = read_volume(phantom / "S2010")
    yield "Head, soft, air, 5 mm", volume.voxels, volume.spacing_mm, (slice(19, 23), *HEAD_PARTS["air"][1:])
    for dose in (10, 55, 100):
        hu = read_volume(lcd_ct / f"fbp/dose_{dose:03}/signal_absent/signal_absent.mhd").voxels - 1000
        for part, box in LCD_PARTS.items():
            yield f"LCD_CT, {dose}%, {part}", hu, (5.0, 0.66, 0.66), box


def real_d_prime(hu, slice_mm, box, lesion):
    """Slices far enough apart to share no noise are subtracted, and a plane takes out the shading that is left."""
    lag, (slices, *area) = max(1, round(APART_MM / slice_mm)), box
    wider = hu[slices, *(slice(each.start - MARGIN, each.stop + MARGIN) for each in area)].astype(float)
    noise = (wider[lag:] - wider[:-lag]) / np.sqrt(2)
    noise -= noise.mean((1, 2), keepdims=True)
    for axis in np.indices(noise.shape[1:]):
        slope = axis - axis.mean()
        noise -= slope * (noise * slope).sum((1, 2), keepdims=True) / (slope**2).sum()
    scores = signal.fftconvolve(noise, lesion[None], "same", (1, 2))[:, MARGIN:-MARGIN, MARGIN:-MARGIN]
    return (lesion**2).sum() / np.sqrt(np.mean(scores**2))


def compared(hu, spacing_mm, box, only_slice=False):
    at = [(each.start + each.stop) // 2 for each in box]
    given, where = (hu[at[0]][None], (0, *at[1:])) if only_slice else (hu, at)
    lesions = [td.Lesion(kind, where, kind) for kind in KINDS]
    options = {"realisations": 24, "sigmas": [0], "redcnn": False, "assume_hu": True}
    for experiment in study_of(given, spacing_mm, lesions, "CT", None, options).experiments:
        lesion = experiment.result.facts["contrast"] * experiment.shape.image.astype(float)
        real = real_d_prime(hu, spacing_mm[0], box, lesion[1:, 1:])
        simulated = experiment.result.facts["contrast"] * experiment.shape.d_prime  # what the row for `none` is set to
        yield f"{simulated / real - 1:+.0%} ± {1.96 * experiment.shape.uncertainty:.0%}"


@click.command(help=__doc__)
@click.argument("phantom", type=FOLDER)
@click.argument("lcd_ct", type=FOLDER)
@click.option("--one-slice", is_flag=True, help="Give the evaluation only the lesion's slice.")
def main(phantom, lcd_ct, one_slice):
    print_table(["Scan", *KINDS], ([name, *compared(*case, one_slice)] for name, *case in cases(phantom, lcd_ct)))


if __name__ == "__main__":
    main()
