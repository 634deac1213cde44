"""What `measure` settles by itself, and what it refuses."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import taskdenoise as td
from benchmarks.known_phantom import Phantom
from taskdenoise.measurement.results import Measurement

BODY, RODS = (127.5, 127.5, 120, 1000), ((80, 90, 14, 120), (80, 170.5, 10, -900))
SPACING = Phantom().spacing_mm


def phantom(*inserts):
    return Phantom((BODY, *inserts), size=256)


def test_inserts_their_slices_and_a_uniform_material_are_found(rng):
    scan = np.concatenate([phantom(*rods).scan(count, rng) for rods, count in (((), 3), (RODS, 7), ((), 2))]) - 1000
    scan[:, 170:190, 110:130] += 300
    found = td.measure(scan, SPACING)
    np.testing.assert_allclose([each.at[1:] for each in found.inserts], [rod[:2] for rod in RODS], atol=0.1)
    assert [each.slices for each in found.inserts] == [[3, 9], [3, 9]]
    assert (found.noise.mean, found.noise.sd) == pytest.approx((0, 10), abs=0.3)
    assert Measurement.from_json(found.to_json()) == found

    rod, edge = td.measure(scan, SPACING, inserts=[(4, 85, 97), (4, 128, 128)], slices=(4, 6)).inserts
    assert (rod.diameter_mm, edge.diameter_mm) == pytest.approx((14, 120), rel=0.01) and rod.slices == [4, 6]
    with pytest.raises(td.InputError, match="No round insert stands out at x, y, z = 120, 180, 4"):
        td.measure(scan, SPACING, inserts=[(4, 180, 120)])
    assert "holds an edge" in str(td.measure(scan, SPACING, noise_at=[(4, 170, 110)]))


def test_a_faint_insert_is_not_diluted_by_slices_beyond_its_end(rng):
    insert = (32, 32, 8, 5)
    scan = Phantom(size=64).noise(60, rng)
    scan[10:30] += Phantom((insert,), size=64).image()
    (found,) = td.measure(scan, SPACING, inserts=[td.Insert((20, 32, 32), 8)]).inserts
    assert found.slices == pytest.approx([10, 29], abs=1) and found.contrast == pytest.approx(5, rel=0.15)


def test_the_truth_gives_each_insert_and_the_phantoms_edge_gets_no_d_prime(rng):
    y, x = np.mgrid[:256, :256]
    inside = [np.hypot(y - row, x - column) <= radius for row, column, radius in ((128, 128, 80), (100, 99, 6))]
    truth = 1000 * inside[0] + 7 * inside[1]
    present, absent = (image + rng.normal(0, 20, (6, 256, 256)) for image in (truth, 1000 * inside[0]))
    faint, edge = td.measure(present, SPACING, absent=absent, truth=truth, inserts=[(128, 128)]).inserts
    assert [*faint.at[1:], faint.diameter_mm, faint.true_contrast] == pytest.approx([100, 99, 6, 7], abs=0.1)
    assert faint.d_prime > 1 and edge.d_prime is None and "without inserts too" in edge.note


@settings(max_examples=5, deadline=None, derandomize=True)
@given(st.sampled_from([1e-4, -1.0, 300.0]), st.floats(-30, 30), st.floats(0.2, 2), st.booleans())
def test_results_follow_the_units_the_pixel_size_and_the_orientation(gain, offset, pixel, is_turned):
    scan = Phantom(((30.2, 34, 12, 200),), size=104).scan(4, np.random.default_rng(0)).astype(float)
    changed = gain * ((scan.transpose(0, 2, 1) if is_turned else scan) + 1000 * offset)
    one, other = td.measure(scan, (1, 1, 1)), td.measure(changed, (1, pixel, pixel), unit="")
    assert other.inserts[0].f50 * pixel == pytest.approx(one.inserts[0].f50, rel=1e-3)
    assert other.inserts[0].contrast / gain == pytest.approx(one.inserts[0].contrast, rel=1e-3)
    assert other.noise.sd / abs(gain) == pytest.approx(one.noise.sd, rel=0.03)


def test_lcd_cts_procedure_levels_each_region_and_trains_on_the_first_half(rng):
    present, absent = regions = rng.normal(size=(2, 10, 17, 17))
    (found,) = td.measure(present, (1, 1, 1), absent=absent, lcd_ct=True, slices=(0, 9)).inserts
    present, absent = regions - regions.mean((2, 3), keepdims=True)
    expected = td.detectability(present[5:], absent[5:], (present[:5] - absent[:5]).mean(0))
    assert (found.d_prime, found.auc) == pytest.approx((expected.d_prime, expected.auc))


def test_lcd_cts_region_comes_from_the_truths_pixels_at_full_contrast(rng):
    truth = np.zeros((40, 40))
    truth[16:23, 16:23], truth[17:22, 17:22] = 6, 10
    present, absent = rng.normal(size=(2, 10, 40, 40))
    (found,) = td.measure(present + truth, (1, 1, 1), absent=absent, truth=truth, lcd_ct=True).inserts
    one, other = (each[:, 14:25, 14:25] for each in (present + truth, absent))  # five pixels each way
    (expected,) = td.measure(one, (1, 1, 1), absent=other, lcd_ct=True, slices=(0, 9)).inserts
    assert found.d_prime == pytest.approx(expected.d_prime)


@pytest.mark.parametrize("observer", ["npw", "npwe", "cho"])
def test_a_trained_observer_finds_an_insert_and_nothing_where_there_is_none(observer, rng):
    present, absent = rng.normal(size=(2, 200, 17, 17))
    insert = np.hypot(*np.mgrid[-8:9, -8:9]) < 4
    none, one = (
        td.measure(present + contrast * insert, (1, 1, 1), absent=absent, lcd_ct=True, observer=observer).inserts[0]
        for contrast in (0, 1)
    )
    assert abs(none.d_prime) < 3 * (2 / 100) ** 0.5 and one.low > 2


def test_bad_input_is_refused(rng):
    scan, faint = rng.normal(size=(4, 40, 40)), [td.Insert((20, 20), 4)]
    for images, options, cause in (
        (scan[0, 0], {}, r"must be \[y, x\]"),
        ([scan, scan[1:]], {}, "one shape"),
        (scan * np.nan, {}, "finite"),
        (scan * 1j, {}, "magnitude"),
        (0 * scan, {}, "Nothing could be measured"),
        ([scan, scan], {}, "copies of one"),
        (scan, {"absent": scan[:, 1:]}, "one grid"),
        (scan, {"reference": scan[1:]}, "one grid"),
        (scan, {"absent": -scan}, "needs to know where"),
        (scan[:1], {"absent": scan, "inserts": faint}, "at least 2 images"),
        (scan, {"truth": scan[0]}, "free of noise"),
        (scan, {"inserts": [(9, 20, 20)]}, "outside the scan"),
        (scan, {"noise_at": [(2, 5, 5)]}, "crosses the edge"),
        (scan, {"slices": (2, 4)}, "from 0 to 3"),
        (scan, {"noise_size": 41}, "noise_size"),
        (scan, {"mask": scan > 0}, "reference"),
        (scan, {"lcd_ct": True}, "absent"),
        (scan, {"observer": "human"}, "observer"),
    ):
        with pytest.raises(td.InputError, match=cause):
            td.measure(images, (1, 1, 1), **options)
    with pytest.raises(td.InputError, match="spacing"):
        td.measure(scan, 0.5)
