"""d' from tiles with Gaussian noise, against projecting and denoising whole slices."""

import click
import numpy as np

import taskdenoise as td
from benchmarks.common import print_table
from benchmarks.paper_figures import study
from taskdenoise.core.resampling import resize
from taskdenoise.core.volume import Volume
from taskdenoise.ct.simulation import CLINICAL_DOSE, SliceScan
from taskdenoise.denoisers.interface import load_denoiser
from taskdenoise.denoisers.settings import CtSettings
from taskdenoise.evaluation.lesions import region
from taskdenoise.evaluation.measures import estimate
from taskdenoise.evaluation.options import EvaluationOptions
from taskdenoise.io.samples import head
from taskdenoise.runtime.parallel import for_each_slice

SIZE, AT = 192, (0, 124, 96)


@click.command(help=__doc__)
@click.option("--realisations", default=400)
def main(realisations):
    """The demo slice at 192 x 192 pixels, which makes enough whole slices affordable."""
    source, denoiser, dose = head(), load_denoiser(CtSettings()), CLINICAL_DOSE
    hu = resize(source.voxels.clip(min=-1000), (SIZE, SIZE))
    volume = Volume(hu, source.steps * np.array([[1], [512 / SIZE], [512 / SIZE]]), source.origin, "The head")
    options = EvaluationOptions(
        realisations=realisations, photons=dose.photons, filter_name="hann", sigmas=[0], redcnn=False
    )
    studies = [study(volume, AT, kind, options) for kind in ("low-contrast", "calcification")]
    cleaned, scan = td.denoise_ct(hu, volume.spacing_mm, look="smooth")[0], SliceScan(hu[0], volume.spacing_mm[2])
    experiments = [each.experiments[0] for each in studies]
    lesions = [
        np.roll(e.result.facts["contrast"] * e.site.shape(SIZE, [0])[0], np.subtract(AT[1:], SIZE // 2), (0, 1))
        for e in experiments
    ]
    results = np.empty((realisations, 2, 3, SIZE, SIZE), np.float32)

    def work(k):
        noisy = cleaned + scan.noise(dose, np.random.default_rng(k)) + np.array([*lesions, 0 * cleaned])
        results[k] = noisy, denoiser.trials(noisy[:, None], 0, volume.planes, CtSettings())["natural"]

    for_each_slice(work, len(results))
    rows = []
    for k, (each, experiment) in enumerate(zip(studies, experiments, strict=True)):
        none, ours = each.run().lesions[0].main_rows
        pairs = region(results[:, :, [k, 2]], AT[1:], experiment.sheets.anatomy.shape[-1])
        before, after = (estimate(pairs[:, turn], "npw").value for turn in range(2))
        rows.append([none.lesion, before, none.d_prime, after / before, ours.d_prime / none.d_prime])
    print_table(["Lesion", "Input's d', whole slices", "Tiles", "Ours over that, whole slices", "Tiles"], rows)


if __name__ == "__main__":
    main()
