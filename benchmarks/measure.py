"""`td.measure` beside closed forms, the FDA's LCD_CT and actilib: python -m benchmarks.measure [--lcd-ct FOLDER]"""

import sys
from functools import partial
from itertools import product

import click
import numpy as np

import taskdenoise as td
from benchmarks.common import FOLDER, print_table, seconds
from benchmarks.known_phantom import Phantom, gaussian_blur, ramp_and_hann, sharpening_blur, white
from taskdenoise.io.reading import read_volume

ROD, FAINT = (48.3, 48.6, 20, 120), ((48, 144, 3, 10), (144, 48, 6, 4), (144, 144, 10, 2))
SYSTEMS = {
    "Gaussian, 0.6 mm; ramp and Hann": (gaussian_blur(0.6), ramp_and_hann),
    "Sharpening; white": (sharpening_blur, white),
}
HEAD_RODS = ((5, 281, 248), (5, 339, 185), (5, 338, 314))


def percent(found, known):
    return f"{found / known - 1:+.1%}"


def closed_forms(count=4000):
    rng, columns = np.random.default_rng(1), {}
    for name, (blur, texture) in SYSTEMS.items():
        phantom = Phantom((ROD, *FAINT), blur, texture)
        inserts = [td.Insert(each[:2], *each[2:]) for each in phantom.inserts]
        present, absent = phantom.scan(count, rng), phantom.noise(count, rng)
        found = td.measure(present, phantom.spacing_mm, absent=absent, inserts=inserts)
        noise, (rod, *faint), fine = found.noise, found.inserts, np.linspace(0, 1, 1000)
        known = phantom.spectrum(np.array(noise.frequencies))
        worst = np.abs(noise.spectrum - known)[3:33].max() / known.max()
        columns[name] = {
            "Integral of the spectrum, against the variance": percent(noise.integral, phantom.sd**2),
            "Spectrum from its fourth ring on: worst, of its peak": f"{worst:.1%}",
            "Mean frequency": percent(noise.mean_frequency, np.average(fine, weights=texture(fine))),
            "Peak frequency": "" if texture is white else percent(noise.peak_frequency, fine[texture(fine).argmax()]),
            "f50": percent(rod.f50, phantom.falls_to(0.5)),
            "f10": percent(rod.f10, phantom.falls_to(0.1)),
        }
        for title, field in (("Direct", "d_prime"), ("Fourier", "fourier_d_prime")):
            errors = (percent(getattr(a, field), phantom.d_prime(*b[2:])) for a, b in zip(faint, FAINT, strict=True))
            columns[name][f"{title} d' at 3, 6 and 10 mm"] = ", ".join(errors)
    titles = next(iter(columns.values()))
    print_table(["Blur; noise", *columns], ([title, *(each[title] for each in columns.values())] for title in titles))


def intervals(trials=100, count=10):
    """With as few images as a user has."""
    rng, phantom, rows = np.random.default_rng(2), Phantom(((40.3, 40.6, 20, 60), (40, 104, 6, 4)), size=144), []
    inserts = [td.Insert(each[:2], *each[2:]) for each in phantom.inserts]
    f50, d_prime = phantom.falls_to(0.5), phantom.d_prime(6, 4)
    for _ in range(trials):
        present, absent = phantom.scan(count, rng), phantom.noise(count, rng)
        rod, faint = td.measure(present, phantom.spacing_mm, absent=absent, inserts=inserts).inserts
        held = rod.f50_low < f50 < rod.f50_high, faint.low < d_prime < faint.high
        rows.append([rod.total_cnr, rod.f50 / f50 - 1, faint.d_prime / d_prime - 1, *held, faint.fourier_disagrees])
    cnr, f50_bias, d_bias, f50_held, d_held, alarms = np.mean(rows, 0)
    _, f50_sd, d_sd, *_ = np.std(rows, 0)
    print(f"\n{trials} trials of {count} images. A disagreement was reported in {alarms:.0%}.")
    rows = [(f"f50, at a total CNR of {cnr:.0f}", f50_bias, f50_sd, f50_held), ("Direct d'", d_bias, d_sd, d_held)]
    header = ["", "Bias", "SD", "Interval holds the truth"]
    print_table(header, ([name, f"{bias:+.1%}", f"{sd:.1%}", f"{held:.0%}"] for name, bias, sd, held in rows))


def beside_lcd_ct(folder):
    """That tool's own regions and observers, on the first half of the images where it would take a random half."""
    sys.path.insert(0, str(folder / "src"))
    from lcdct import Observers, utils
    from lcdct.LCD import measure_LCD

    observers = {
        "npw": lambda one, other, _width: Observers.NPWE(one, other),
        "npwe": lambda one, other, _width: Observers.NPWE(one, other, eye=True),
        "cho": lambda one, other, width: Observers.LG_CHO(one, other, 2 / 3 * width),
    }
    data, gaps = folder / "data" / "small_dataset", {name: [] for name in observers}
    truth = read_volume(data / "fbp" / "ground_truth.mhd").voxels[0] - 1000.0
    masks = np.moveaxis(utils.get_demo_truth_masks(truth), -1, 0)
    widths = [utils.get_insert_radius(mask) for mask in masks]
    for scans in sorted(data.glob("*/dose_*")):
        images = [read_volume(scans / k / f"{k}.mhd").voxels * 1.0 for k in ("signal_present", "signal_absent")]
        for name, make in observers.items():
            found = td.measure(images[0], (1, 1, 1), absent=images[1], truth=truth, lcd_ct=True, observer=name)
            ours = sorted(found.inserts, key=lambda each: each.diameter_mm)
            for insert, mask, width in zip(ours, masks, widths, strict=True):
                observer = make(*(utils.get_roi_from_truth_mask(mask, e, 2 * max(widths)) for e in images), width)
                one, other = observer.signal_present, observer.signal_absent
                theirs = observer.perform_study(other[:5], one[:5], other[5:], one[5:])
                gaps[name].append((abs(insert.d_prime - theirs["snr"]), abs(insert.auc - theirs["auc"])))
    rows = ([name, len(found), *(f"{gap:.1e}" for gap in np.max(found, 0))] for name, found in gaps.items())
    print_table(["Observer", "Cases", "Largest difference in d'", "In the AUC"], rows)
    theirs = seconds(lambda: measure_LCD(*images, truth, ["NPWE_2D"]), 3)
    ours = seconds(lambda: td.measure(images[0], (1, 1, 1), absent=images[1], truth=truth), 3)
    print(f"\nFour inserts: {ours:.2f} s with the noise spectrum, {theirs / ours:.1f} times as fast as LCD_CT.")


def their_measurement(scan, pixel_mm, rods, squares, size):
    """actilib must be told where everything is."""
    from actilib.analysis import nps, rois, ttf

    header = type("Header", (), {"PixelSpacing": [pixel_mm] * 2})
    f50s = []
    for rod in rods:
        circle = rois.CircleROI(rod.diameter_mm / 2 / pixel_mm, rod.at[2], rod.at[1])
        images = list(scan[rod.slices[0] : rod.slices[1] + 1])
        f50s.append(ttf.calculate_roi_ttf(images, circle, header.PixelSpacing)[2]["f50"])
    images = [{"header": header, "pixels": image} for image in scan]
    noises = [nps.noise_properties(images, rois.SquareROI(size, x, y)) for _z, y, x in squares]
    return f50s, noises


def beside_actilib(head):
    rows, rng = [], np.random.default_rng(3)
    for name, (blur, texture) in SYSTEMS.items():
        places = product((150.3, 256, 362.5), (170, 340.2))
        phantom = Phantom(tuple((*place, 20, 120) for place in places), blur, texture, size=512)
        scan = phantom.scan(20, rng)
        found = td.measure(scan, phantom.spacing_mm)
        arguments = scan, 0.5, found.inserts, found.noise.squares, found.noise.size
        f50s, noises = their_measurement(*arguments)
        ours = seconds(partial(td.measure, scan, phantom.spacing_mm))
        theirs = seconds(partial(their_measurement, *arguments))
        both = ([rod.f50 for rod in found.inserts], f50s)
        errors = [f"{np.sqrt(np.mean((np.array(each) / phantom.falls_to(0.5) - 1) ** 2)):.1%}" for each in both]
        sds = found.noise.sd, np.mean([each["noise"] for each in noises])
        rows.append([name, *errors, *sds, ours, theirs / ours])
    print_table(["Blur; noise", "f50's RMS error", "actilib's", "SD", "actilib's", "Seconds", "Times as fast"], rows)
    rows = []
    for series in ("S2020", "S2030") if head else ():
        volume = read_volume(head / series)
        rods = td.measure(volume.voxels, volume.spacing_mm, inserts=[(z, y, x + 15) for z, y, x in HEAD_RODS]).inserts
        f50s, _ = their_measurement(volume.voxels * 1.0, volume.spacing_mm[2], rods, [], 0)
        rows.append([series, *(", ".join(f"{f:.3f}" for f in each) for each in ([rod.f50 for rod in rods], f50s))])
    print_table(["Series", "f50 of three rods", "actilib's"], rows)


@click.command()
@click.option("--lcd-ct", type=FOLDER, help="A checkout of DIDSR/LCD_CT. It needs pandas and scikit-learn.")
@click.option("--actilib", is_flag=True, help="Also compare with that package. It needs OpenCV.")
@click.option("--head", type=FOLDER, help="With it, In/Philips/S21570 of neurolabusc/dcm_qa_ct.")
def main(lcd_ct, actilib, head):
    closed_forms()
    intervals()
    if lcd_ct:
        beside_lcd_ct(lcd_ct)
    if actilib:
        beside_actilib(head)


if __name__ == "__main__":
    main()
