"""How much `fast` lowers the error, in dB, when pixels are much finer than the noise."""

import click
import numpy as np
from scipy import ndimage

import taskdenoise as td
from benchmarks.common import FOLDER, print_table
from benchmarks.ct_quality import DOSES, centre
from taskdenoise.io.reading import read_all_volumes

FACTORS = (1, 1.5, 2, 3, 4)


def gains(volume, dose, seed):
    clean = volume.voxels[:3].astype(np.float32)
    noisy = td.simulate_low_dose(clean, volume.spacing_mm[2], dose, seed)
    for factor in FACTORS:
        given, truth = (ndimage.zoom(centre(hu, 200), (1, factor, factor)).round() for hu in (noisy, clean))
        result = td.denoise_ct(given, np.divide(volume.spacing_mm, (1, factor, factor)), assume_hu=True, look="smooth")
        yield 10 * np.log10(np.mean((given - truth) ** 2) / np.mean((result - truth) ** 2))


@click.command(help=__doc__)
@click.argument("test", type=FOLDER)
def main(test):
    volumes = [volume for _, volume in read_all_volumes(test) if len(volume.voxels) >= 3]
    rows = (
        [name, *np.mean([list(gains(volume, dose, k)) for k, volume in enumerate(volumes)], axis=0)]
        for name, dose in DOSES.items()
    )
    print_table(["Enlarged by", *map(str, FACTORS)], rows, 1)


if __name__ == "__main__":
    main()
