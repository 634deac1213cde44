"""The lesion check: d' over the input's, contrast kept, noise left and grain, beside blur and BM3D.

DATA holds ct/test, whose anatomy takes simulated noise, and ct/real. --phantom names DICOM series of a head phantom.
"""

import zlib
from dataclasses import replace
from functools import cache, partial

import click
import numpy as np
from scipy import optimize

from benchmarks import lesion_pictures as scans
from benchmarks.common import FOLDER, bm3d, print_table
from benchmarks.lesion_scores import FEWEST_SITES, Trial, noise_figures, spots
from taskdenoise.core.blur import blur
from taskdenoise.core.planes import acquired_planes
from taskdenoise.denoisers.finish import finish
from taskdenoise.denoisers.interface import Scan, load_denoiser
from taskdenoise.denoisers.settings import LOOKS, CtSettings, MriSettings
from taskdenoise.io.reading import read_all_volumes

CT_DISCS_MM, MRI_DISCS = (1.5, 3, 6, 12), (2, 5, 12)
PARTS = ("flat", "anatomy", "real", "mri")
BM3D_PICTURES = 2  # it takes a hundred times as long, so it sees fewer sites
BM3D_POWER = 1.4  # of the true spectrum, as tuned in `ct_quality`


def remembered(show):
    """Every size of disc shares the results without lesions."""
    results = {}

    def lookup(picture, values):
        if values is not picture.noisy and values is not picture.repeat:
            return show(picture, values)
        key = zlib.crc32(np.ascontiguousarray(values))
        return results[key] if key in results else results.setdefault(key, show(picture, values))

    return lookup


def ct_input(picture, hu):
    return hu


loaded, _results = cache(load_denoiser), {}


def result(look, settings, values, pixel_mm):
    """What the pipeline gives for one slice. A pass makes both looks, so the second is kept for when it is asked."""
    key = settings, zlib.crc32(np.ascontiguousarray(values))
    if (key, look) not in _results:
        scan = Scan(values[..., None, :, :], acquired_planes((1, pixel_mm, pixel_mm)), "The slice")
        (analysis,) = loaded(settings).analyse([scan], settings)
        (maps,) = analysis.maps(range(1), settings)
        _results.update({(key, each): finish(values, maps, replace(settings, look=each)) for each in LOOKS})
    return _results.pop((key, look))


def ct_result(look, picture, hu):
    return result(look, CtSettings(), hu, picture.pixel_mm)


def ct_bm3d(picture, hu):
    return bm3d(hu / 1000 + 1, BM3D_POWER * picture.noise / 1e6) * 1000 - 1000


def mr_input(picture, values):
    """The magnitude, of coils combined with their true sensitivities."""
    return np.abs((values * picture.unit.conj()).sum(0) if values.ndim == 3 else values)


def mr_result(look, kind, picture, values):
    return np.abs(result(look, MriSettings(), np.abs(values) if kind == "magnitude" else values, 1.0))


def mr_bm3d(picture, values):
    return bm3d(mr_input(picture, values), picture.noise)


def rows(name, pictures, diameters, plain, ours, peer, sites, most_rounds=60):
    """Yield a row for each look, for the blur that leaves as much noise as the natural look, and for BM3D."""
    uniform = [
        picture if picture.repeat is None else replace(picture, usable=picture.usable & scans.uniform(picture.noisy))
        for picture in pictures
    ]
    methods = {f"`{look}`": remembered(partial(ours, look)) for look in ("natural", "smooth")}
    target = noise_figures(uniform, methods["`natural`"])[0]

    def blurred(width, picture, values):
        return blur(plain(picture, values), width)

    def miss(width):
        return abs(noise_figures(uniform, partial(blurred, width))[0] - target)

    width = optimize.minimize_scalar(miss, bounds=(0.3, 4), options={"xatol": 0.01}).x
    methods[f"blur, {width:.1f} px"] = partial(blurred, width)
    for method, show in (methods | ({"BM3D": remembered(peer)} if peer else {})).items():
        count = BM3D_PICTURES if method == "BM3D" else len(pictures)
        cells = []
        for diameter in diameters:
            trial = Trial(
                pictures[:count], diameter, plain, sites, most_rounds=count if method == "BM3D" else most_rounds
            )
            if trial.count < FEWEST_SITES:
                cells.append("too few sites")
                continue
            (found, kept), (before, _) = trial.score(show), trial.score(plain)
            cells.append(f"{found / before:.2f} ({kept:.0%})")
        left, grain = np.divide(noise_figures(uniform[:count], show), noise_figures(uniform[:count], plain))
        own, gaussian = spots(uniform[:count], show, diameters[:3])
        yield [
            name,
            method,
            *cells,
            f"{left:.0%}",
            grain,
            *(f"{a:.0f} / {b:.0f}" for a, b in zip(own, gaussian, strict=True)),
        ]


def table(diameters, unit, cases):
    header = ["Scan", "Method", *(f"{size:g} {unit}" for size in diameters), "Noise left", "Grain"]
    print_table([*header, "Spots over 3 SD / Gaussian", "Over 4 SD"], (row for case in cases for row in case))


def real_scans(data, phantoms):
    for path, volume in read_all_volumes(data / "ct" / "real"):
        yield path.stem, scans.real_noise(volume.voxels, volume.spacing_mm[2])
    for folder in phantoms:
        for _, volume in read_all_volumes(folder):
            for part, pictures in scans.phantom_noise(volume.voxels, volume.spacing_mm[2]).items():
                yield f"Phantom {folder.name}, {part}", pictures


@click.command(help=__doc__)
@click.argument("data", type=FOLDER)
@click.option("--phantom", "phantoms", type=FOLDER, multiple=True)
@click.option("--part", "parts", type=click.Choice(PARTS), multiple=True, default=PARTS)
@click.option("--sites", default=1000)
@click.option("--bm3d/--no-bm3d", "with_bm3d", default=True)
@click.option("--seed", default=0)
def main(data, phantoms, parts, sites, with_bm3d, seed):
    rng = np.random.default_rng(seed)
    ct_rows = partial(rows, diameters=CT_DISCS_MM, plain=ct_input, ours=ct_result, sites=sites)
    if "flat" in parts:
        flat = {kernel: scans.flat_tissue(kernel, 8, rng) for kernel in scans.KERNELS}
        table(CT_DISCS_MM, "mm", (ct_rows(f"Flat, {k}", flat[k], peer=with_bm3d and ct_bm3d) for k in flat))
    if "anatomy" in parts:
        anatomy = scans.cleaned_anatomy(volume for _, volume in read_all_volumes(data / "ct" / "test"))
        cases = ((f"Anatomy, {k}", scans.real_anatomy(k, anatomy, rng)) for k in scans.KERNELS)
        table(CT_DISCS_MM, "mm", (ct_rows(*case, peer=None) for case in cases))
    if "real" in parts:
        table(CT_DISCS_MM, "mm", (ct_rows(*case, peer=None) for case in real_scans(data, phantoms)))
    if "mri" in parts:
        cases = (
            rows(
                f"{kind.capitalize()}, SNR {snr}",
                scans.mr_tissue(kind, snr, 12, rng),
                MRI_DISCS,
                mr_input,
                lambda look, *rest, kind=kind: mr_result(look, kind, *rest),
                with_bm3d and (kind, snr) == ("magnitude", 6) and mr_bm3d,
                sites,
            )
            for kind in ("magnitude", "complex", "coils")
            for snr in (3, 6, 12)
        )
        table(MRI_DISCS, "px", cases)


if __name__ == "__main__":
    main()
