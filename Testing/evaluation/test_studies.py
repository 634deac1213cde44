"""The map, sites in a segment, and pooling."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import taskdenoise as td
from taskdenoise.core.volume import Volume
from taskdenoise.evaluation.lesions import Site
from taskdenoise.evaluation.results import LesionResult, Row
from taskdenoise.evaluation.sites import segment_on
from Testing.phantoms import body, radius


def test_the_map_has_the_closed_form_in_white_noise_and_marks_what_the_smooth_look_loses():
    spacing, rounds = (3.0, 0.7, 0.7), []
    found = td.contrast_detail(
        body(1, 192), spacing, look="smooth", realisations=48, progress=lambda *a: rounds.append(a)
    )
    for each in found.map.curve("none"):
        sphere = Site(td.Lesion("", (0, 0, 0), "sphere", diameter_mm=each.diameter_mm), (0, 0, 0), spacing)
        assert each.contrast == pytest.approx(2.5 * 30 / np.linalg.norm(sphere.shape(48, [0])), rel=0.15)
        assert each.low < each.contrast < each.high
    assert found.map.curve("fast")[0].outcome == "worse" and found.map.verdict.startswith("Worse: ")
    assert radius(192)[found.map.facts["at"][1:]] < 70 and rounds[-1][0] == rounds[-1][1]
    assert td.Evaluation.from_json(found.to_json()).map.thresholds == found.map.thresholds


@given(st.permutations(range(3)), st.integers(0, 99))
def test_sampled_lesions_lie_wholly_in_the_segment_whatever_its_axes(axes, seed):
    mask = np.zeros((6, 96, 96), bool)
    mask[2:5] = radius(96) < 30
    kinds = ["calcification", {"kind": "disc", "diameter_mm": 10}]
    lesions = td.sample_lesions(mask.transpose(axes), np.array([4, 1, 1])[list(axes)], 4, kinds, seed=seed)
    assert len({each.name for each in lesions}) == 8 and len({each.at for each in lesions}) == 4
    for z, y, x in (np.array(each.at)[np.argsort(axes)] for each in lesions):
        assert mask[z][np.hypot(*(np.indices((96, 96)) - np.array([y, x])[:, None, None])) <= 5].all()


def test_a_segment_without_room_is_refused():
    with pytest.raises(td.InputError, match="room for 0"):
        td.sample_lesions(radius(64)[None] < 8, (3, 1, 1), 1)


def test_a_cropped_and_flipped_label_map_lands_where_it_was_drawn():
    labels, steps = np.zeros((4, 20, 20), np.uint8), np.diag([2.0, 0.7, 0.7])[:, ::-1]
    labels[1:3, 5:9, 11:17], labels[1, 9:12, 11:13] = 2, 1
    scan = Volume(np.zeros(labels.shape), steps, np.zeros(3), "It")
    cropped = Volume(labels[1:3, 11:4:-1, 11:17], steps * [[1], [-1], [1]], np.array([1, 11, 11]) @ steps, "Labels")
    np.testing.assert_array_equal(segment_on(scan, cropped, 2), labels == 2)
    with pytest.raises(td.InputError, match="lies outside"):
        segment_on(scan, replace(cropped, origin=np.full(3, 500.0)), None)


def patient(*ratios, look="natural"):
    def lesion(ratio):
        rows = [Row("", m, 0, 2 * r, 0, 0, 1, 2 * r - 2, *[0] * 8, 1) for m, r in (("none", 1), ("fast", ratio))]
        return LesionResult("", {"kind": "disc"}, rows=rows, method="fast")

    return td.Evaluation("CT", {"look": look}, {}, list(map(lesion, ratios)), is_complete=True)


def test_pooling_counts_each_patient_once_however_many_sites_and_scans():
    _, row = td.pool({"a": [patient(*[1.3] * 20), patient(1.3)], "b": patient(0.9, 1.1), "c": patient(1.1)})
    assert (row.patients, row.sites, row.outcome) == (3, 24, "no different")
    assert (row.ratio_low, row.ratio_high) == pytest.approx(stats.ttest_1samp([1.3, 1, 1.1], 1).confidence_interval())
    assert td.pool([patient(1.2, 1.3)])[1].ratio_low is None
    with pytest.raises(td.InputError, match="differ in look"):
        td.pool([patient(1), patient(1, look="smooth")])
