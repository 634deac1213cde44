"""Series denoised together, beside MRtrix's dwidenoise and BM4D: error, fitted maps, single frames, noise and speed.

DATA holds mri/test and mri/formats. DIFFUSION and CINE are DICOM series; --real names more series to read noise from.
"""

import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import click
import numpy as np

import taskdenoise as td
from benchmarks import series_cases as cases
from benchmarks.common import FOLDER, print_table, seconds
from benchmarks.lesion_check import remembered
from benchmarks.lesion_scores import Picture, Trial, noise_figures
from benchmarks.series_cases import Case, tuned
from taskdenoise.io.volume_files import write_volume_file

PARTS = ("error", "singly", "maps", "change", "lesions", "noise", "speed")
SNRS = (4, 10)
DISCS = (2, 5, 12)
ROMEO_ECHOES_MS = np.array([4.0, 8, 12])


def ours(case, look="smooth", **options):
    return td.denoise_mri(case.noisy, spacing_mm=case.spacing_mm, look=look, **options)


def middle(series, *sizes):
    ends = ((max(0, (length - size) // 2), size) for length, size in zip(series.shape[1:], sizes, strict=True))
    return series[:, *(slice(start, start + size) for start, size in ends)]


def error_rows(scans, cache):
    for name, (clean, spacing) in scans.items():
        for case in (Case.at_snr(name, clean, spacing, snr) for snr in SNRS):
            results = [
                ours(case),
                ours(case, noise=td.Noise(level=1.0, spectrum=np.ones((16, 16)), slice_correlation=0.0)),
                tuned(case, cases.blurred, (0.4, 0.5, 0.65, 0.8, 1.0)),
                cases.cached(cases.mp_pca, case, None, cache),
                tuned(case, cases.mp_pca, (3, 5, 7), cache),
            ]
            bm4d = case.gain_db(tuned(case, cases.bm4d, (0.85, 1.0), cache)) if name == "Cine" else ""
            yield [case.name, *map(case.gain_db, results), bm4d]


def map_rows(name, clean, spacing, fit, labels, cache):
    """Each cell is the mean error, and then the root mean square, as shares of the true mean."""
    for case in (Case.at_snr(name, clean, spacing, snr) for snr in SNRS):
        peers = cases.cached(cases.mp_pca, case, None, cache), tuned(case, cases.mp_pca, (3, 5, 7), cache)
        results = case.truth, ours(case), ours(case, "natural"), *peers, case.noisy
        truths, *found = (np.atleast_2d(fit(result[:, case.tissue])) for result in results)
        for k, label in enumerate(labels):
            errors = ((maps[k] - truths[k]) / truths[k].mean() for maps in found)
            yield [case.name, label, *(f"{each.mean():+.1%} ({np.sqrt(np.mean(each**2)):.0%})" for each in errors)]


def limit_rows(case, cache):
    """How much of a mean T2* comes from voxels whose fit ends at its limit."""
    results = case.truth, ours(case), ours(case, "natural"), cases.cached(cases.mp_pca, case, None, cache)
    maps = [cases.t2_star_and_rate(ROMEO_ECHOES_MS, result[:, case.tissue])[0] for result in results]
    yield ["Voxels at the limit", *(f"{np.mean(each == each.max()):.0%}" for each in maps)]
    yield ["Their share of the mean", *(f"{each[each == each.max()].sum() / each.sum():.0%}" for each in maps)]
    yield ["Median T2*, ms", *(float(np.median(each)) for each in maps)]


def change_rows(case, cache, frame=3):
    """Discs of five pixels go into one frame. A cell is the share kept there, and the most in any other frame."""
    rows, columns = np.indices(case.tissue.shape[1:])
    discs = np.zeros(case.tissue.shape, np.float32)
    for k in range(len(discs) // 2 % 6, len(discs), 6):
        discs[k] = np.hypot((rows + k) % 19 - 9, (columns + 2 * k) % 19 - 9) < 2.5
    discs *= case.tissue
    methods = [partial(ours, look="natural"), ours, lambda case: cases.cached(cases.mp_pca, case, None, cache)]
    before = [method(case) for method in methods]
    for contrast in (3, 10):
        changed = replace(case, noisy=case.noisy.copy())
        changed.noisy[frame] += contrast * discs
        shares = (((method(changed) - old) * discs).sum((1, 2, 3)) for method, old in zip(methods, before, strict=True))
        shares = [each / (contrast * discs.sum()) for each in shares]
        yield [case.name, contrast, *(f"{s[frame]:.0%} / {np.abs(np.delete(s, frame)).max():.0%}" for s in shares)]


def lesion_rows(sites):
    """The lesion check, for discs that lie in one slice of one frame, in flat tissue at SNR 6."""
    rng = np.random.default_rng(0)
    for frames, slices in ((12, 4), (2, 1), (10, 1)):
        unit = np.zeros((frames, slices, 1, 1), np.float32)
        unit[1, slices // 2] = 1
        noises = (rng.normal(size=(frames, slices, 200, 200, 2)) @ [1, 1j] for _ in range(16))
        flat = np.full((200, 200), 6.0)
        pictures = [Picture(np.abs(6 + noise).astype(np.float32), 1.0, flat > 0, flat, unit) for noise in noises]

        def plain(picture, values):
            return values[1, values.shape[1] // 2]

        show = remembered(lambda picture, values: plain(picture, td.denoise_mri(values, spacing_mm=(1, 1, 1))))
        cells = []
        for trial in (Trial(pictures, size, plain, sites) for size in DISCS):
            (found, kept), (before, _) = trial.score(show), trial.score(plain)
            cells.append(f"{found / before:.2f} ({kept:.0%})")
        left, grain = np.divide(noise_figures(pictures[:4], show), noise_figures(pictures[:4], plain))
        yield [f"{frames} frames of {slices}", *cells, f"{left:.0%}", grain]


def noise_levels(series, frame, tissue):
    """Return ours and MP-PCA's."""
    level = td.read_noise(series, spacing_mm=frame.spacing_mm, directions=frame.directions).level
    return np.array([np.median(each[tissue]) for each in (level, cases.dwidenoise(series, 5)[1])])


def noise_rows(paths):
    """The last cell is the share that each finds of added noise, as strong as ours reads the scan's own."""
    for path in paths:
        series, frames = cases.read_series(path)
        levels = noise_levels(series, frames[0], tissue := cases.tissue_of(series))
        noise = levels[0] * (np.random.default_rng(0).normal(size=(*series.shape, 2)) @ [1, 1j])
        raised = noise_levels(np.abs(series + noise).astype(np.float32), frames[0], tissue)
        found = " / ".join(f"{each:.2f}" for each in np.sqrt(raised**2 - levels**2) / levels[0])
        yield [path.name, len(series), *(f"{each:.3g}" for each in levels), levels[0] / levels[1], found]


def speed_rows(diffusion, cine):
    series, frames = cases.read_series(diffusion)
    with tempfile.TemporaryDirectory() as folder:
        write_volume_file(frames, given := Path(folder, "in.nii"), {})
        run = partial(subprocess.run, check=True, capture_output=True)
        peer = seconds(lambda: run(["dwidenoise", given, f"{folder}/theirs.nii"]))
        command = seconds(lambda: run([sys.executable, "-m", "taskdenoise", "mri", given, f"{folder}/ours.nii"]))
    td.denoise_mri(cine.noisy, spacing_mm=cine.spacing_mm)  # which loads torch
    python = seconds(lambda: td.denoise_mri(series, spacing_mm=frames[0].spacing_mm))
    size = " x ".join(map(str, series.shape))
    yield [f"Diffusion, {size}, Python", python, "dwidenoise", peer, peer / python]
    yield ["The same, command line", command, "dwidenoise", peer, peer / command]
    python, peer = seconds(lambda: ours(cine)), seconds(lambda: cases.bm4d(cine.noisy, 1.0))
    yield [f"Cine, {' x '.join(map(str, cine.noisy.shape))}, Python", python, "BM4D", peer, peer / python]


@click.command(help=__doc__)
@click.argument("data", type=FOLDER)
@click.argument("diffusion", type=FOLDER)
@click.argument("cine", type=FOLDER)
@click.option("--real", type=click.Path(exists=True, path_type=Path), multiple=True)
@click.option("--part", "parts", type=click.Choice(PARTS), multiple=True, default=PARTS)
@click.option("--cache", type=FOLDER, help="Keeps the peers' results for the next run.")
@click.option("--sites", default=400)
def main(data, diffusion, cine, real, parts, cache, sites):
    def crop(path, *sizes):
        series, frames = cases.read_series(path)
        return middle(series, *sizes), frames[0].spacing_mm

    romeo = data / "mri" / "formats" / "romeo_mag.nii"
    design, brain = cases.tensor_design(cases.read_series(diffusion)[1]), crop(diffusion, 12, 82, 82)
    t1, t1_spacing = crop(data / "mri" / "test" / "studyforrest_t1.nrrd", 12, 112, 112)
    scans = {
        "Diffusion": brain,
        "Its tensors": (cases.exact_tensors(design, brain[0]), brain[1]),
        "Three echoes": crop(romeo, 41, 51, 51),
        "Eight made-up echoes": (cases.echoes_of(t1[0]), t1_spacing),
        "Cine": crop(cine, 1, 112, 112),
    }
    if "error" in parts:
        methods = ["Together", "Given the noise", "Blur", "dwidenoise", "The same, tuned", "BM4D"]
        print_table(["Series", *methods], error_rows(scans, cache), 1)
    if "singly" in parts:
        some = (Case.at_snr(name, *scans[name], 10) for name in ("Cine", "Three echoes", "Diffusion"))
        print_table(["Series", "Frame by frame"], ([c.name, c.gain_db(ours(c, joint=False))] for c in some), 1)
    if "maps" in parts:
        fits = {
            "Its tensors": (partial(cases.fa_and_md, design), ["FA", "MD"]),
            "Three echoes": (partial(cases.t2_star_and_rate, ROMEO_ECHOES_MS), ["T2*", "R2*"]),
            "Eight made-up echoes": (partial(cases.t2_star_and_rate, cases.ECHOES_MS), ["T2*"]),
        }
        rows = (row for name, fit in fits.items() for row in map_rows(name, *scans[name], *fit, cache))
        print_table(["Series", "Map", "`smooth`", "`natural`", "dwidenoise", "The same, tuned", "Input"], rows)
        case = Case.at_snr("Three echoes", *scans["Three echoes"], 4)
        print_table([case.name, "Reference", "`smooth`", "`natural`", "dwidenoise"], limit_rows(case, cache), 1)
    if "change" in parts:
        both = (Case.at_snr(name, *scans[name], 10) for name in ("Diffusion", "Cine"))
        rows = (row for case in both for row in change_rows(case, cache))
        print_table(["Series", "Contrast over noise", "`natural`", "`smooth`", "dwidenoise"], rows)
    if "lesions" in parts:
        print_table(["Series", *(f"{size} px" for size in DISCS), "Noise left", "Grain"], lesion_rows(sites))
    if "noise" in parts:
        rows = noise_rows([diffusion, romeo, *real])
        print_table(["Series", "Frames", "Ours", "MP-PCA", "Ratio", "Added noise found"], rows)
    if "speed" in parts:
        rows = speed_rows(diffusion, Case.at_snr("Cine", *scans["Cine"], 10))
        print_table(["Job", "Seconds", "Peer", "Its seconds", "Times as fast"], rows, 1)


if __name__ == "__main__":
    main()
