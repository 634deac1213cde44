"""Scans whose noise is hard to read: how far the error in tissue falls, in dB, with it read and with it given.

Also how much mirroring or transposing a scan changes the level read.
"""

from dataclasses import dataclass
from itertools import product

import click
import numpy as np
from scipy import fft, ndimage

from benchmarks.common import FOLDER, print_table
from taskdenoise import pipeline
from taskdenoise.core.blur import blur
from taskdenoise.core.planes import acquired_planes
from taskdenoise.core.resampling import resize
from taskdenoise.denoisers.interface import Scan
from taskdenoise.denoisers.settings import MriSettings
from taskdenoise.io.reading import read_all_volumes
from taskdenoise.mri.noise import read_noise
from taskdenoise.mri.noise_model import BANDS, KnownNoise
from taskdenoise.mri.scan import MriScan
from taskdenoise.mri.simulation import complex_noise, tissue_level


@dataclass(frozen=True)
class Case:
    """What is done to a complex scan before its magnitude is taken, and after."""

    crop: int = 128
    slices: int = 4
    matrix: int | None = None
    """If given, the whole slice is shrunk to this, and not cropped."""
    before: object = np.asarray
    after: object = np.asarray
    noise: object = np.asarray
    is_stripped: bool = False


def moved(images):
    return np.array([ndimage.rotate(ndimage.shift(x, 0.4, order=3), 5, reshape=False, order=3) for x in images])


def stepped(images):
    return images * np.where(np.arange(len(images)) < len(images) // 2, 1, 0.1)[:, None, None]


def unfolded(noise):
    """Parallel imaging leaves more noise in the middle."""
    y, x = (np.linspace(-1, 1, n) for n in noise.shape[1:])
    return noise * (0.6 + np.exp(-(y[:, None] ** 2 + x**2) / 0.3))


def partial_fourier(images):
    return fft.ifft(fft.fft(images, axis=1) * (fft.fftfreq(images.shape[1]) >= -0.25)[:, None], axis=1)


CASES = {
    "Plain": Case(),
    "Like diffusion": Case(matrix=96, before=partial_fourier, noise=unfolded),
    "Stripped, then resampled": Case(after=moved, is_stripped=True),
    "One small slice, zero-filled": Case(crop=48, slices=1, before=lambda images: resize(images, (96, 96))),
    "Half the slices at a tenth": Case(after=stepped),
    "A crop of 64 pixels": Case(crop=64),
}


def scan_of(case, volume, snr, rng):
    """Return the magnitude, its truth, the tissue that is scored, and the true noise."""
    if case.matrix:
        volume = np.abs(resize(volume, (case.matrix, case.matrix)))
    top, left = (max(0, n - case.crop) // 2 for n in volume.shape[1:])
    anatomy = volume[max(0, len(volume) - case.slices) // 2 :, top:, left:][: case.slices, : case.crop, : case.crop]
    clean = case.before(anatomy * (snr / tissue_level(anatomy)) + 0j)
    y, x = np.ix_(*(np.linspace(-1, 1, n) for n in clean.shape[1:]))
    tissue = (blur(np.abs(clean), 2.0) > snr / 4) & (np.hypot(y, x) < (0.7 if case.is_stripped else 2))
    kept = tissue if case.is_stripped else 1
    noisy = np.abs(clean + case.before(case.noise(complex_noise(anatomy.shape, rng))))
    local = case.after(np.abs(resize(case.noise(np.ones(anatomy.shape)) + 0j, clean.shape[1:])))
    probe = case.before(complex_noise((16, *anatomy.shape[1:]), rng)).real
    after = moved(probe) if case.is_stripped else probe
    squares = np.lib.stride_tricks.sliding_window_view(after, (BANDS, BANDS), (1, 2))[:, 8:-8:7, 8:-8:7]
    power = np.mean(fft.dctn(squares, axes=(-2, -1), norm="ortho") ** 2, (0, 1, 2))
    level = (np.ones_like(local) if case.is_stripped else local) * power.mean() ** 0.5
    known = KnownNoise(level.astype("f4"), power / power.mean(), 0.0, probe.std() / power.mean() ** 0.5)
    return case.after(noisy * kept).astype("f4"), case.after(np.abs(clean) * kept), tissue, known


def scores(case, volume, snr, rng):
    noisy, truth, tissue, known = scan_of(case, volume.slices.astype(np.float32), snr, rng)
    planes, errors, warnings = acquired_planes(volume.planes.spacing_mm), [], []
    for given in (KnownNoise(), known):
        made = pipeline.denoise([Scan(noisy, planes, "It", known_noise=given)], MriSettings(look="smooth"))
        errors.append(made.frames[0].result - truth)
        warnings.append(made.warning)
    before, read, told = (np.mean((error / known.level)[tissue] ** 2) for error in (noisy - truth, *errors))
    levels = [read_noise(np.ascontiguousarray(x)).typical for x in (noisy, noisy[:, :, ::-1], noisy[::-1], noisy.mT)]
    turned = 0 if case.after is stepped else np.abs(np.divide(levels, levels[0]) - 1).max()
    ratio = np.median((np.asarray(MriScan(noisy, "It").noise.level) / known.level)[tissue])
    return 10 * np.log10(before / read), 10 * np.log10(told / read), ratio, turned, bool(warnings[0])


def rows(volumes, snrs):
    for (name, case), snr in product(CASES.items(), snrs):
        found = [scores(case, volume, snr, np.random.default_rng(k)) for k, volume in enumerate(volumes)]
        gain, loss, ratio, turned, asked = np.transpose(found)
        yield [
            name,
            snr,
            f"{gain.mean():.1f} ({gain.min():.1f})",
            f"{loss.mean():+.2f} ({loss.min():+.2f})",
            f"{ratio.min():.2f} to {ratio.max():.2f}",
            f"{turned.max():.1%}",
            int(asked.sum()),
        ]


@click.command(help=__doc__)
@click.argument("test", type=FOLDER)
@click.option("--snr", "snrs", multiple=True, default=(4, 12))
@click.option("--every", default=1, help="Take one volume in this many.")
def main(test, snrs, every):
    volumes = [volume for _, volume in read_all_volumes(test)][::every]
    header = ["Scan", "SNR", "Gain (worst)", "Against true noise (worst)", "Level over true", "Mirrored", "Asked"]
    print_table(header, rows(volumes, snrs))


if __name__ == "__main__":
    main()
