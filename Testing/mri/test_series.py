import nibabel
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import taskdenoise as td
from taskdenoise.io.reading import read_frames
from taskdenoise.io.volume_files import write_volume_file
from taskdenoise.mri import series
from taskdenoise.mri.noise_model import coloured_noise
from taskdenoise.mri.series_noise import frame_mixing, read_series_noise
from Testing.io.specimens import write_slices
from Testing.io.test_dicom_series import image, with_gradient
from Testing.phantoms import radius, rms

CUBES = (2.0, 2.0, 2.0)


def decays(frames=12, slices=4, size=40):
    """A textured disc in air, whose parts fade at different rates. Its SNR falls from about 12 to 5."""
    rng = np.random.default_rng(1)
    texture, rates = ndimage.gaussian_filter(rng.normal(size=(2, slices, size, size)), (0, 1, 1.5, 1.5))
    times = np.linspace(0, 1, frames)[:, None, None, None]
    return (radius(size) < 0.45 * size) * (12 + 15 * texture) * np.exp(-times * (0.9 + 2 * rates))


def noise_like(values, seed=0):
    return np.random.default_rng(seed).normal(size=(*values.shape, 2)) @ [1, 1j]


def smooth(values, spacing_mm=CUBES, **options):
    return td.denoise_mri(values, spacing_mm=spacing_mm, look="smooth", **options)


def read(values):
    return read_series_noise(values, np.ones(values.shape, bool), float(values.min() >= 0))


CLEAN = decays()
NOISY = np.abs(CLEAN + noise_like(CLEAN))
TISSUE = CLEAN[0] > 0


@pytest.mark.parametrize(("frames", "spacing_mm"), [(12, CUBES), (4, (6.0, 1.0, 1.0))])
def test_frames_together_have_less_error_than_frames_alone(frames, spacing_mm):
    clean = decays(frames)
    noisy = np.abs(clean + noise_like(clean))
    together, alone = (rms((smooth(noisy, spacing_mm, joint=joint) - clean)[:, TISSUE]) for joint in (True, False))
    assert together < 0.85 * alone


@pytest.mark.parametrize("coils", [1, 4])
def test_dim_frames_lose_their_floor(coils):
    clean = np.broadcast_to(np.linspace(10, 2, 12)[:, None, None, None], CLEAN.shape)
    noisy = np.sqrt(sum(np.abs(clean * (k == 0) + noise_like(clean, k)) ** 2 for k in range(coils)))
    assert noisy[-1].mean() > 2.25
    for look in ("smooth", "natural"):
        result = td.denoise_mri(noisy, spacing_mm=CUBES, look=look, noise=td.Noise(floor=coils**0.5))
        assert result[-1].mean() == pytest.approx(2, abs=0.12)


def test_a_change_in_one_frame_stays_in_that_frame():
    changed, disc = NOISY.copy(), radius(40) < 3
    changed[5, 2] += 6 * disc
    before, after = (td.denoise_mri(each, spacing_mm=CUBES)[:, 2, disc].mean(1) for each in (NOISY, changed))
    shares = (after - before) / 6
    assert shares[5] > 0.85 and np.abs(np.delete(shares, 5)).max() < 0.03


def test_faint_differences_between_frames_survive_the_smooth_look(rng):
    """As anisotropy is: a few mixtures of the frames, each weaker than the noise."""
    mixtures = np.linalg.qr(np.column_stack([np.ones(16), rng.normal(size=(16, 5))]))[0][:, 1:]
    faint = np.tensordot(mixtures, 0.8 * rng.normal(size=(5, 4, 32, 32)), 1)
    result = smooth(np.abs(8 + faint + noise_like(faint)), noise=td.Noise(level=1.0, spectrum=np.ones((16, 16))))
    assert np.sum((result - 8) * faint) / np.sum(faint**2) > 0.3


def test_motion_is_not_read_as_coarse_noise(rng):
    texture = ndimage.gaussian_filter(rng.normal(size=(96, 96)), 1.5)
    shifts = 3 * np.sin(np.linspace(0, 2 * np.pi, 20, endpoint=False))
    clean = np.array([[40 + 60 * ndimage.shift(texture, (shift, 0), mode="wrap")] for shift in shifts])
    found = read(np.abs(clean + noise_like(clean)))
    assert np.median(found.level) ** 2 * found.spectrum[:4, :4].mean() == pytest.approx(1, abs=0.15)


def test_the_natural_look_takes_no_more_from_a_faint_lesion_than_from_the_noise():
    flat = np.full((12, 4, 64, 64), 8.0)
    noisy, lesions = np.abs(flat + noise_like(flat)), np.zeros(flat.shape)
    lesions[3, 1] = 0.8 * np.tile(radius(16) < 2, (4, 4))
    absent, present = (td.denoise_mri(each, spacing_mm=CUBES) for each in (noisy, noisy + lesions))
    kept = np.sum((present - absent) * lesions) / np.sum(lesions**2)
    left = (
        ndimage.uniform_filter(absent - 8, (1, 1, 3, 3)).std() / ndimage.uniform_filter(noisy - 8, (1, 1, 3, 3)).std()
    )
    assert left < 0.65 and kept > 0.97 * left


def test_noise_that_varies_is_read_without_air():
    clean = decays(size=96)[..., 20:76, 20:76]
    level = np.linspace(0.5, 1.5, 56)
    ratio = read(np.abs(clean + level * noise_like(clean))).level / level
    assert np.median(ratio) == pytest.approx(1, abs=0.05) and np.quantile(np.abs(ratio - 1), 0.9) < 0.15


def test_coloured_noise_is_read_and_removed(rng):
    spectrum = np.outer(np.ones(16), np.linspace(1.9, 0.1, 16))
    noisy = CLEAN - 6 + coloured_noise(spectrum, CLEAN.shape, rng).real
    found = read(noisy)
    assert np.median(found.level) == pytest.approx(1, abs=0.08)
    assert found.spectrum[:, :4].mean() > 3 * found.spectrum[:, -4:].mean()
    assert rms(smooth(noisy) - CLEAN + 6) < 0.45


@pytest.mark.parametrize("correlation", [0, 0.6])
def test_frames_that_were_interpolated_in_time_are_denoised_too(correlation):
    clean = decays(16)
    noisy = np.abs(clean + np.tensordot(frame_mixing(correlation, 16), noise_like(clean), 1))
    found = read(noisy)
    assert found.frame_correlation == pytest.approx(correlation, abs=0.09)
    assert np.median(found.level[TISSUE]) == pytest.approx(1, abs=0.15)
    assert rms((smooth(noisy) - clean)[:, TISSUE]) < 0.55


def test_each_complex_frame_keeps_a_phase_of_its_own(rng):
    slopes, offsets = rng.uniform(-0.3, 0.3, (12, 1, 1, 1)), rng.uniform(-3, 3, (12, 4, 1, 1))
    clean = CLEAN * np.exp(1j * (slopes * np.arange(40) + offsets))
    noisy = clean + noise_like(clean)
    assert rms((smooth(noisy) - clean)[:, TISSUE]) < 0.45 * rms(noisy - clean)


def test_a_magnitude_stored_as_complex_is_denoised_as_a_magnitude():
    np.testing.assert_allclose(smooth(NOISY * np.exp(0.7j)), smooth(NOISY) * np.exp(0.7j), atol=0.02)


def test_signed_frames_keep_their_sign():
    clean = CLEAN * np.linspace(-1, 1, 12)[:, None, None, None]  # as in inversion recovery
    error = smooth(clean + noise_like(clean).real) - clean
    assert rms(error) < 0.4 and np.abs(error.mean((1, 2, 3))).max() < 0.05


def test_masks_and_empty_frames_stay_empty():
    stripped = NOISY * TISSUE
    stripped[2, :, :12], stripped[7] = 0, 0
    result, scanned = smooth(stripped), stripped > 0
    assert not result[~scanned].any() and rms((result - CLEAN)[scanned]) < 0.5


def test_copies_of_one_image_are_denoised_singly():
    np.testing.assert_array_equal(smooth(NOISY[[0, 0, 0]])[1], smooth(NOISY[0]))


def test_a_given_level_is_used_and_a_map_read_earlier_gives_the_same():
    np.testing.assert_allclose(smooth(NOISY, noise_level=1e-3), NOISY, atol=0.01)
    stripped = NOISY * TISSUE
    noise = td.read_noise(stripped, spacing_mm=CUBES)
    assert not noise.level[~TISSUE & (radius(40) > 20)].any()
    np.testing.assert_allclose(smooth(stripped, noise=noise), smooth(stripped), atol=0.02)


def test_slabs_and_runs_cost_little(monkeypatch):
    clean = decays(20, 16, 16)
    noisy, steps = np.abs(clean + noise_like(clean)), []
    whole = rms(smooth(noisy) - clean)
    monkeypatch.setattr(series, "_MOST_VALUES", 1000)
    assert rms(smooth(noisy) - clean) == pytest.approx(whole, rel=0.03)
    monkeypatch.setattr("taskdenoise.denoisers.series.MOST_CHANNELS", 10)
    assert rms(smooth(noisy, progress=lambda done, total: steps.append(done / total)) - clean) < 1.3 * whole
    assert steps == sorted(steps) and steps[-1] == 1


@settings(max_examples=4)
@given(
    st.integers(2, 10), st.integers(1, 5), st.integers(5, 21), st.integers(9, 21), st.sampled_from([1e-20, 1e20, 4096])
)
@pytest.mark.filterwarnings("ignore:.*[Nn]oise")
def test_any_shape_gives_the_same_at_any_scale(frames, slices, rows, columns, scale):
    noisy = np.abs(6 + noise_like(np.empty((frames, slices, rows, columns))))
    result = smooth(noisy, None)
    assert result.shape == noisy.shape and rms(result - 6) < 1.02 * rms(noisy - 6)
    assert rms(smooth(noisy * scale, None) / scale - result) < 0.02


def test_one_bad_value_in_any_frame_is_refused():
    damaged = NOISY.copy()
    damaged[11, 1, 1, 1] = np.nan
    with pytest.raises(td.InputError, match="NaN"):
        smooth(damaged)


def test_dicom_nifti_nrrd_and_python_agree(tmp_path, command):
    voxels = (100 * np.abs(decays(4, 3, 32) + noise_like(decays(4, 3, 32)))).astype(np.int16)
    slices = [with_gradient(image(3 * t + k, voxels[t, k], 2 * k), t) for t in range(4) for k in range(3)]
    frames = read_frames(folder := write_slices(tmp_path / "in", slices))
    expected = td.denoise_mri(voxels, spacing_mm=frames[0].spacing_mm, directions=frames[0].directions)
    assert "4 frames together" in command("mri", folder, tmp_path / "out")
    for suffix in (".nii", ".nrrd"):
        write_volume_file(frames, tmp_path / f"in{suffix}", {})
        command("mri", tmp_path / f"in{suffix}", tmp_path / f"out{suffix}")
    for name in ("out", "out.nii", "out.nrrd"):
        np.testing.assert_allclose([frame.voxels for frame in read_frames(tmp_path / name)], expected, atol=0.5)
    assert [frame.diffusion for frame in read_frames(tmp_path / "out")] == [frame.diffusion for frame in frames]
    assert nibabel.load(tmp_path / "out.nii").shape == (32, 32, 3, 4)
