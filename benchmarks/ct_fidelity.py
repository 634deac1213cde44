"""What the models do to lesions and to noise-free images, and whether sigma is the blur that results."""

from itertools import product

import click
import numpy as np
from scipy import ndimage, optimize

import taskdenoise as td
from benchmarks.common import print_table
from taskdenoise.ct.simulation import Dose, SliceScan
from taskdenoise.denoisers.settings import CT_MODELS

SIZE, PIXEL_MM, NOISE_HU = 128, 0.7, 30
SPACING = (2.5, PIXEL_MM, PIXEL_MM)
RADIUS = np.hypot(*(np.mgrid[:SIZE, :SIZE] - SIZE // 2))
LESIONS = {"400 HU speck": 400 * np.exp(-(RADIUS**2) / 2), "10 mm, 20 HU": 20.0 * (RADIUS * PIXEL_MM <= 5)}
TISSUE = np.where(RADIUS < 58, 40.0, -1000.0)
SCAN = SliceScan(TISSUE, PIXEL_MM)


def noise(texture, slices, rng):
    if texture == "white":
        return rng.normal(0, NOISE_HU, (slices, SIZE, SIZE))
    draws = np.array([SCAN.noise(Dose(1e5, texture), rng) for _ in range(slices)])
    return draws * NOISE_HU / draws[:, RADIUS < 30].std()


def lesion_rows(realisations):
    """Contrast is the speck's peak, or the mean over the whole disc, in present minus absent with shared noise."""
    rng = np.random.default_rng(0)
    for (name, lesion), texture in product(LESIONS.items(), ("white", "ramp", "hann")):
        inside = lesion == lesion.max()
        kept = []
        for _ in range(realisations):
            absent = TISSUE + noise(texture, 3, rng)
            in_one, in_all = absent + lesion * np.array([0, 1, 0])[:, None, None], absent + lesion
            without = td.denoise_ct(absent, SPACING, look="smooth")
            one, every = (td.denoise_ct(present, SPACING, look="smooth") - without for present in (in_one, in_all))
            alone = td.denoise_ct(in_one[1], look="smooth") - td.denoise_ct(absent[1], look="smooth")
            kept.append([image[inside].mean() for image in (every[1], one[1], alone, (one[0] + one[2]) / 2)])
        yield [name, texture, *(f"{share:.0%}" for share in np.mean(kept, axis=0) / lesion.max())]


def noise_free_rows():
    phantom = TISSUE + sum(np.roll(lesion, 25 * k - 12, 1) for k, lesion in enumerate(LESIONS.values()))
    for name, image in (("Hard edges", phantom), ("Soft edges", ndimage.gaussian_filter(phantom, 0.8))):
        changes = [td.denoise_ct(image, model=model, look="smooth") - image for model in CT_MODELS]
        yield [name, *(f"{np.sqrt(np.mean(c**2)):.2f} ({np.abs(c).max():.0f})" for c in changes)]


def sigma_rows(realisations):
    """Blur is the Gaussian that best turns a bar into the mean result; noise is the spread between realisations."""
    rng = np.random.default_rng(1)
    bar = TISSUE + 300 * ((np.abs(np.arange(SIZE) - SIZE // 2) < 6) & (RADIUS < 58))
    noisy = bar + noise("hann", realisations, rng)
    middle = RADIUS < 24
    for sigma in (0, 0.5, 1, 1.25, 1.7, 2.5, 3.3, 4, 5.5, 6.8, 8):
        row = [sigma]
        for model in ("fast", "scnn"):
            results = td.denoise_ct(
                noisy, (20, PIXEL_MM, PIXEL_MM), sigma, model=model, look="smooth"
            )  # too far apart to mix
            mean = results.mean(0)[middle]
            fit = optimize.minimize_scalar(
                lambda width, mean=mean: np.var(ndimage.gaussian_filter(bar, width)[middle] - mean), bounds=(0.1, 12)
            )
            row += [fit.x, np.sqrt(results.var(0, ddof=1)[middle].mean())]
        yield row


@click.command(help=__doc__)
@click.option("--realisations", default=40)
@click.option("--lesions-only", is_flag=True)
def main(realisations, lesions_only):
    columns = ["In every slice", "In one slice", "Single-slice input", "Leak into the next"]
    print_table(["Contrast kept", "Noise", *columns], lesion_rows(realisations))
    if not lesions_only:
        print_table(["Change in HU, RMS (largest)", *CT_MODELS], noise_free_rows())
        print_table(["Sigma", "`fast` blur", "`fast` noise", "`scnn` blur", "`scnn` noise"], sigma_rows(realisations))


if __name__ == "__main__":
    main()
