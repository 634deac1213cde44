"""Lesions and noise along z."""

import numpy as np
import pytest

from benchmarks.sphere_scores import flat_stack
from taskdenoise.core.planes import choose_planes
from taskdenoise.ct.simulation import slice_profile
from taskdenoise.denoisers.interface import load_denoiser
from taskdenoise.denoisers.settings import FARTHEST_CT_REACH, CtSettings
from taskdenoise.evaluation.lesions import Lesion, Site
from taskdenoise.evaluation.local_noise import LocalNoise
from taskdenoise.evaluation.options import EvaluationOptions
from taskdenoise.evaluation.study import Study


def scanned(kind, step_mm, correlation=0.0):
    site = Site(Lesion("", (12, 0, 0), kind, diameter_mm=4), (12, 0, 0), (step_mm, 0.5, 0.5))
    return site.as_scanned(32, range(25), slice_profile(correlation))


@pytest.mark.parametrize("correlation", [0, 0.2, 0.5, 0.8])
def test_drawn_noise_has_the_level_and_correlation_asked_for(correlation, rng):
    noise = LocalNoise(np.full((32, 32), 9.0), correlation).draw(5, 200, rng)
    assert noise.std() == pytest.approx(3, rel=0.02)
    assert np.mean(noise[1:] * noise[:-1]) / 9 == pytest.approx(correlation, abs=0.02)


@pytest.mark.parametrize(("step_mm", "correlation"), [(0.5, 0.7), (1, 0), (1, 0.4), (6, 0)])
def test_a_sphere_keeps_its_volume_in_any_slices(step_mm, correlation):
    assert scanned("sphere", step_mm, correlation).sum() * step_mm * 0.25 == pytest.approx(np.pi / 6 * 4**3, rel=0.08)


def test_lesions_span_thin_slices_and_lie_within_a_thick_one():
    thin, thick = (scanned("low-contrast", step_mm)[:, 16, 16] for step_mm in (0.5, 12))
    assert thin[12] == thick[12] == 1 and thin[16] == pytest.approx(np.exp(-0.5), rel=0.02) and thick[13] < 0.01
    assert scanned("sphere", 8)[12].max() == pytest.approx(0.5, abs=0.06)


def test_the_scans_correlation_along_z_is_found(rng):
    stack = flat_stack("Hann", (7, 128, 128), rng, correlation=0.4)
    site = Site(Lesion("", (3, 64, 64), "sphere"), (3, 64, 64), stack.spacing)
    study = Study("CT", stack.noisy, choose_planes(stack.noisy.shape, stack.spacing), [site], EvaluationOptions())
    facts = study.experiments[0].result.facts
    assert facts["slice_correlation"] == pytest.approx(0.4, abs=0.06)
    assert facts["scan_noise"] == pytest.approx(30, rel=0.08)


def test_the_panels_share_as_many_slices_as_the_denoiser_can_read():
    denoiser = load_denoiser(CtSettings())
    reaches = [denoiser.reach(choose_planes((99, 99, 99), (step_mm, 0.7, 0.7))) for step_mm in (0.3, 0.5, 1, 5)]
    assert max(reaches) == FARTHEST_CT_REACH
