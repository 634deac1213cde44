import csv
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import taskdenoise as td
from taskdenoise.core.volume import Volume
from taskdenoise.denoisers.settings import CtSettings, MriSettings
from taskdenoise.evaluation.lesions import Lesion, locate
from taskdenoise.evaluation.options import EvaluationOptions
from taskdenoise.evaluation.place import Run
from taskdenoise.evaluation.report import write_evaluation
from taskdenoise.evaluation.results import Evaluation
from taskdenoise.evaluation.sheets import cut
from taskdenoise.evaluation.study import Study
from taskdenoise.mri.simulation import complex_noise, simulate_scan
from Testing.phantoms import body, radius

QUICK = EvaluationOptions(realisations=24, sigmas=(0, 1), redcnn=False)
SMOOTH = replace(QUICK, settings=CtSettings(look="smooth"))
STEPS = np.diag([2.0, 0.7, 0.7])[:, ::-1]
SPECK = Lesion("speck", (1, 96, 96), "calcification")


def evaluate(voxels, lesion, options=QUICK, modality="CT"):
    volume = Volume(voxels, STEPS, np.zeros(3), "It")
    site = locate(lesion, voxels.shape[-3:], volume.planes, volume.spacing_mm)
    return Study(modality, volume.slices, volume.planes, [site], options).run()


@pytest.mark.parametrize("contrast", [0, 0.01])
def test_a_vanishing_lesion_cannot_be_detected(contrast):
    assert max(abs(row.d_prime) for row in evaluate(body(3, 192), replace(SPECK, contrast=contrast)).rows) < 0.02


def test_in_a_scan_with_white_noise_d_prime_is_the_closed_form():
    (result,) = evaluate(body(3, 192), SPECK, replace(SMOOTH, realisations=150)).lesions
    assert result.facts["simulated_noise"] == pytest.approx(30, rel=0.07)
    plain, denoised = (next(row for row in result.rows if row.method == name) for name in ("none", "fast"))
    assert plain.d_prime == pytest.approx(60 * np.sqrt(np.pi) / 30, rel=0.15)
    assert plain.contrast_kept == pytest.approx(1) and denoised.variance < plain.variance / 10
    assert result.verdict.startswith("Worse: ") and "choose the natural look" in result.verdict
    assert "Even at its best sigma" in result.best_sigma_warning


def test_the_coarse_noise_that_the_denoiser_keeps_still_counts_against_a_wide_lesion():
    wide, options = replace(SPECK, kind="low-contrast"), replace(QUICK, realisations=150, sigmas=(0,))
    found = [evaluate(body(3, 192, seed=k), wide, replace(options, seed=k)).rows[0].d_prime for k in range(3)]
    assert np.mean(found) == pytest.approx(10 * 4 * np.sqrt(np.pi) / 30, rel=0.1)


def test_a_scans_own_noise_is_that_of_the_dose_it_was_made_with():
    dose = td.Dose(2e4, "hann")
    hu = td.simulate_low_dose(body(3, 192, noise=0), 0.7, dose)
    (result,) = evaluate(hu, SPECK, replace(QUICK, photons=dose.photons, filter_name="hann")).lesions
    assert result.facts["scan_noise"] == pytest.approx(result.facts["simulated_noise"], rel=0.12)


def test_mri_d_prime_falls_with_noise_and_without_whitening(rng):
    coils = simulate_scan(np.ones((1, 64, 64)), 10, rng).coils
    options = replace(QUICK, noise_factors=(1, 2))
    rows = evaluate(coils, replace(SPECK, at=(0, 32, 32)), options, "MR").rows
    none, whitened, plain = (
        [row for row in rows if row.method == name] for name in ("none", "snacdl", "snacdl-unwhitened")
    )
    assert none[0].d_prime == pytest.approx(2 * none[1].d_prime, rel=0.05)
    assert none[0].low < 2 * np.sqrt(np.pi) < none[0].high
    assert plain[0].variance > whitened[0].variance


def test_other_noise_levels_take_fewer_realisations_unless_they_are_doses(rng):
    volume = Volume(np.abs(6 + complex_noise((1, 64, 64), rng)), STEPS, np.zeros(3), "It")
    site = locate(replace(SPECK, at=(0, 32, 32)), volume.voxels.shape, volume.planes, volume.spacing_mm)
    options = replace(QUICK, realisations=48, noise_factors=(1, 2, 3), doses=(25,))
    study = Study("MR", volume.slices, volume.planes, [site], options)
    (experiment,), (result,) = study.experiments, study.run().lesions
    assert [experiment.realisations(run) for run in experiment.runs] == [48, 48, 32]
    own, _, thrice = (row for row in result.rows if row.method == "none")
    assert thrice.d_prime == pytest.approx(own.d_prime / 3, rel=0.1) and thrice.gain == 0 and result.doses


def test_a_root_sum_of_squares_is_simulated_with_its_floor(rng):
    coils = complex_noise((8, 1, 96, 96), rng) + np.sqrt(8) * (radius(96) < 36)
    image = np.linalg.norm(coils, axis=0)
    volume = Volume(image, STEPS, np.zeros(3), "It", "MR")
    study = Study.of(volume, [replace(SPECK, at=(0, 48, 48))], QUICK)
    (experiment,) = study.experiments
    simulated, real = experiment.sheets.volumes(0, 1)[0][-1], image[0, radius(96) < 25]
    assert (simulated.mean(), simulated.std()) == pytest.approx((real.mean(), real.std()), rel=0.1)


def test_a_sphere_has_its_volume():
    volume = Volume(body(9, 64), STEPS, np.zeros(3), "It")
    site = locate(Lesion("ball", (4, 32, 32), "sphere", diameter_mm=9), (9, 64, 64), volume.planes, volume.spacing_mm)
    assert site.shape(32, range(9)).sum() * 2 * 0.7**2 == pytest.approx(np.pi * 9**3 / 6, rel=0.03)


@pytest.mark.parametrize(
    ("at", "cause"),
    [((3, 96, 96), "outside"), ((1, -1, 96), "outside"), ((1, 96, 190), "edge"), ((1, 10, 10), "padding")],
)
def test_a_misplaced_lesion_is_refused(at, cause):
    with pytest.raises(td.InputError, match=cause):
        evaluate(np.where(radius(192) < 95, body(3, 192), -2048), replace(SPECK, at=at))


def test_names_stay_text_and_results_survive_storage(tmp_path):
    evaluation = evaluate(body(3, 192), replace(SPECK, name="=1+1 <b>$\\x$"))
    assert Evaluation.from_json(evaluation.to_json()).rows == evaluation.rows
    write_evaluation(evaluation, table=tmp_path / "a.csv", report=tmp_path / "a.html")
    with (tmp_path / "a.csv").open() as file:
        assert {row["lesion"] for row in csv.DictReader(file)} == {"'=1+1 <b>$\\x$"}
    page = (tmp_path / "a.html").read_text()
    assert "<b>" not in page and "&lt;b&gt;" in page and evaluation.weights_sha256["fast"] in page
    with pytest.raises(td.InputError, match="did not finish"):
        write_evaluation(replace(evaluation, is_complete=False), table=tmp_path / "b.csv")


def test_the_noise_of_an_enlarged_scan_is_measured_and_removed():
    noisy = td.simulate_low_dose(body(3, 128, noise=0), 0.7, td.Dose(4e3, "hann"))
    hu = ndimage.zoom(noisy, (1, 2.5, 2.5))
    volume = Volume(hu, np.diag([2.0, 0.28, 0.28])[:, ::-1], np.zeros(3), "It")
    site = locate(replace(SPECK, at=(1, 160, 160)), hu.shape, volume.planes, volume.spacing_mm)
    (result,) = Study("CT", volume.slices, volume.planes, [site], SMOOTH).run().lesions
    assert result.facts["scan_noise"] == pytest.approx(hu[:, radius(320) < 80].std(), rel=0.15)
    plain, denoised = (next(row for row in result.rows if row.method == name) for name in ("none", "fast"))
    assert denoised.variance < plain.variance / 5


@pytest.mark.parametrize("model", ["fast", "scnn"])
def test_the_evaluation_denoises_exactly_as_apply_does(model):
    chosen = {"model": model, "sigma": 0.7, "strength": 0.6}
    volume = Volume(body(3, 192), STEPS, np.zeros(3), "It")
    site = locate(SPECK, volume.voxels.shape, volume.planes, volume.spacing_mm)
    study = Study("CT", volume.slices, volume.planes, [site], replace(QUICK, settings=CtSettings(**chosen)))
    (experiment,) = study.experiments
    noisy = experiment.sheets.volumes(0, 1)[0][0]
    applied = cut(td.denoise_ct(noisy, volume.spacing_mm, assume_hu=True, **chosen)[1])
    makers = experiment.place.finished(experiment.sheets.realise(0, Run()).tiles, Run())
    inside = np.s_[:, 4:-4, 4:-4]  # sigma blurs a tile round to its own far side
    np.testing.assert_allclose(makers[model, 0.7]()[:, 0][inside], applied[inside], atol=0.01)


def test_the_mri_evaluation_follows_look_strength_and_noise_level(rng):
    image = np.abs(6 + complex_noise((1, 96, 96), rng))

    def variance_left(**chosen):
        options = replace(QUICK, noise_factors=(1,), settings=MriSettings(**chosen))
        plain, denoised = evaluate(image, replace(SPECK, at=(0, 48, 48)), options, "MR").rows
        applied = td.denoise_mri(image, **chosen)
        assert np.sqrt(denoised.variance / plain.variance) == pytest.approx(applied.std() / image.std(), abs=0.06)
        return denoised.variance

    assert variance_left(look="smooth") < variance_left() < variance_left(strength=0.5) < variance_left(noise_level=0.4)
