from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

import taskdenoise as td
from taskdenoise.mri.noise_model import WHITE, coloured_noise
from taskdenoise.mri.simulation import complex_noise, simulate_scan
from Testing.phantoms import radius, read_voxels, rms, write_image

SHAPE = (2, 64, 80)
LEVEL = np.broadcast_to(np.linspace(20, 60, 80, dtype=np.float32), SHAPE)
INSIDE = np.broadcast_to(np.pad(radius(64) < 30, ((0, 0), (8, 8))), SHAPE)


@pytest.fixture
def clean(abdomen):
    return np.concatenate([abdomen[:, 20:84, 40:120], abdomen[:, 50:114, 60:140]])


@pytest.fixture
def image(clean, rng):
    return np.abs(clean + LEVEL * complex_noise(SHAPE, rng))


def test_the_noise_that_was_read_gives_the_same_result_when_given_back(image, clean, rng):
    masked, coils = image * INSIDE, simulate_scan(clean, 8, rng, coils=4).coils
    noise = td.read_noise(masked)
    assert np.mean(noise.mask != INSIDE) < 0.01 and not noise.level[~noise.mask].any()
    np.testing.assert_allclose(td.denoise_mri(masked, noise=noise), td.denoise_mri(masked), atol=0.1)
    again = td.denoise_coils(coils, noise=td.read_noise(coils, coils=True))
    np.testing.assert_allclose(again, td.denoise_coils(coils), atol=0.1)
    assert td.read_noise(image[0]).level.shape == image[0].shape


def test_each_part_that_is_given_is_obeyed(image):
    noise = td.Noise(level=LEVEL, spectrum=WHITE, slice_correlation=0, floor=1)

    def denoised(**parts):
        return td.denoise_mri(image, look="smooth", noise=replace(noise, **parts))

    plain = denoised()
    assert rms(image - denoised(level=LEVEL / 4)) < 0.5 * rms(image - plain)
    assert denoised(floor=0).mean() > plain.mean() > denoised(floor=2).mean()
    for kept in (denoised(mask=INSIDE), denoised(level=LEVEL * INSIDE)):
        assert np.array_equal(kept[~INSIDE], image[~INSIDE]) and rms((kept - image)[INSIDE]) > 15


def test_a_spectrum_follows_the_array_whichever_way_the_scan_lies(clean, rng):
    half = 2 * WHITE * (np.arange(16) < 8)[:, None]
    alone, turned = (30 * coloured_noise(half, SHAPE, rng), np.eye(3)[[2, 0, 1]])
    found = td.read_noise(clean + alone[::-1], spacing_mm=(5, 1, 1), directions=turned, noise_scan=alone)
    assert rms(found.spectrum - half) < 0.5 and np.median(found.level) == pytest.approx(30, rel=0.05)


def test_the_command_saves_its_map_takes_it_back_and_records_it(image, rng, tmp_path, command):
    scan, saved, out = write_image(tmp_path / "a.nii", image * INSIDE), tmp_path / "map.nrrd", tmp_path / "out.nrrd"
    command("mri", scan, out, "--save-noise", saved)
    first = read_voxels(out)
    assert not read_voxels(saved)[:, :4, :4].any() and read_voxels(saved)[:, 32, 40].all()
    command("mri", scan, out, "--noise-map", saved)
    np.testing.assert_allclose(read_voxels(out), first, atol=0.1)
    assert sitk.ReadImage(out).GetMetaData("TaskDenoise.NoiseSupplied").startswith("level=crc32:")

    alone = write_image(tmp_path / "noise.nii", np.abs(LEVEL * complex_noise(SHAPE, rng)))
    command("mri", scan, out, "--noise-scan", alone, "--save-noise", saved)
    assert rms((read_voxels(saved) / LEVEL - 1)[INSIDE]) < 0.06
    command("mri", scan, out, "--noise-scan", scan, refusal="shows an object")
    command("mri", scan, out, "--noise-map", saved, "--save-noise", saved, refusal="input")
    command("mri", scan, out, "--noise-spectrum", saved, refusal=".npy")
    command("mri", scan, out, "--save-noise", tmp_path / "folder", refusal="volume file")


@pytest.mark.parametrize(
    ("noise", "cause"),
    [
        (td.Noise(level=LEVEL[0]), "must match"),
        (td.Noise(level=-LEVEL), "negative"),
        (td.Noise(level=LEVEL * np.nan), "NaN"),
        (td.Noise(level=LEVEL**2), "more noise than the whole scan"),
        (td.Noise(level="high"), "not numbers"),
        (td.Noise(mask=0 * LEVEL), "zero everywhere"),
        (td.Noise(spectrum=np.ones((8, 8))), "16 x 16"),
        (td.Noise(floor=-1), "from 0 to"),
        (td.Noise(slice_correlation=np.nan), "from 0 to 1"),
        (LEVEL, "td.Noise"),
    ],
)
def test_a_part_that_cannot_be_right_is_named(noise, cause, image):
    with pytest.raises(td.InputError, match=cause):
        td.denoise_mri(image, noise=noise)


def test_noise_that_cannot_be_read_is_asked_for(tmp_path, command):
    flat = np.full(SHAPE, 100, np.float32)
    with pytest.warns(UserWarning, match="give it with noise_level="):
        td.denoise_mri(flat)
    assert "give it with --noise-level" in command("mri", write_image(tmp_path / "a.nii", flat), tmp_path / "b.nii")
