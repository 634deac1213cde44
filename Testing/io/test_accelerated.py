import h5py
import ismrmrd
import numpy as np
import pytest
import twixtools
from scipy import io

import taskdenoise as td
from taskdenoise.core.blur import blur
from taskdenoise.io.mri_reading import read_mri
from taskdenoise.io.raw import ArrayHints
from taskdenoise.mri.coil_scan import CoilScan
from taskdenoise.mri.simulation import coil_noise, complex_noise, random_covariance, ring_of_coils
from Testing.io.test_raw import header, kspace_of, write_ismrmrd
from Testing.phantoms import radius, read_voxels, rms, write_image

LINES = np.arange(48) - 24
MIDDLE = np.abs(LINES + 0.5) < 8


def clean_coils(abdomen, depth):
    """[8, depth, 48, 48], whose sensitivities also change along z."""
    rng = np.random.default_rng(1)
    anatomy = np.array([abdomen[0, 40 + k : 88 + k, 50:98] for k in range(depth)]) * blur(radius(48) < 20, 1.0)
    along = np.exp(1j * np.outer(rng.uniform(-3, 3, 8), np.linspace(0, 1, depth)))[..., None, None]
    return (ring_of_coils(8, (48, 48), rng)[:, None] * along * anatomy / anatomy.max()).astype(np.complex64)


@pytest.fixture
def coils(abdomen, rng):
    return clean_coils(abdomen, 2) + 0.001 * complex_noise((8, 2, 48, 48), rng)


def sampled(factor):
    return (LINES % factor == 0) | MIDDLE


def read_array(folder, kspace, axes="coil,z,y,x", **hints):
    np.save(folder / "scan.npy", kspace.astype(np.complex64))
    return read_mri(folder / "scan.npy", ArrayHints(axes, "kspace", **hints))[0]


def as_numpy(folder, kspace, is_3d, _):
    return read_array(folder, kspace, "coil,kz,y,x" if is_3d else "coil,z,y,x")


def as_matlab(folder, kspace, is_3d, _):
    io.savemat(folder / "a.mat", {"k": kspace.T})
    return read_mri(folder / "a.mat", ArrayHints("x,y,kz,coil" if is_3d else "x,y,z,coil"))[0]


def as_bart(folder, kspace, is_3d, _):
    kspace.tofile(folder / "a.cfl")
    (folder / "a.hdr").write_text(" ".join(map(str, kspace.shape[::-1])))
    return read_mri(folder / "a.cfl", ArrayHints(None if is_3d else "x,y,z,coil"))[0]


def as_fastmri(folder, kspace, is_3d, _):
    with h5py.File(folder / "a.h5", "w") as file:
        file["kspace"] = kspace.swapaxes(0, 1)
        file["ismrmrd_header"] = header((48, 48, 1), (96, 96, 5))
    return read_mri(folder / "a.h5", ArrayHints("kz,coil,y,x" if is_3d else None))[0]


def as_ismrmrd(folder, kspace, is_3d, _):
    extra = ismrmrd.ACQ_IS_PARALLEL_CALIBRATION
    lines = [
        (kspace[:, z, y], None, y, z * is_3d, z * (not is_3d), extra * (y % 2))
        for z, y in np.argwhere(kspace.any((0, 3)))
    ]
    xml = header((48, 48, kspace.shape[1] if is_3d else 1), (96, 96, 6))
    return read_mri(write_ismrmrd(folder / "a.h5", xml, lines))[0]


def as_siemens(folder, kspace, is_3d, monkeypatch):
    """Its parser is replaced, since twixtools cannot write a file without a real one's header."""
    images = np.fft.fftshift(np.fft.ifft(np.fft.ifftshift(kspace, -1), norm="ortho"), -1)
    oversampled, blocks = kspace_of(np.pad(images, [(0, 0)] * 3 + [(24, 24)]), (-1,)), []
    for z, y in np.argwhere(kspace.any((0, 3))):
        blocks.append(block := twixtools.mdb.Mdb_local(oversampled[:, z, y]))
        head = block.mdh
        head.Counter.Lin, head.Counter.Par, head.Counter.Sli = y, z * is_3d, z * (not is_3d)
        head.CenterCol, head.CenterLin, head.CenterPar = 48, 24, kspace.shape[1] // 2 * is_3d
        head.SliceData.Quaternion[0] = 1
        if MIDDLE[y]:
            block.add_flag("PATREFSCAN" if y % 2 else "PATREFANDIMASCAN")
    sizes = {"lBaseResolution": 48, "lPhaseEncodingLines": 48, "lPartitions": kspace.shape[1]}
    protocol = {
        "sKSpace": {"ucTrajectory": 1, "ucDimension": 4 if is_3d else 2, **sizes},
        "sSliceArray": {"asSlice": [{"dThickness": 12, "dPhaseFOV": 96, "dReadoutFOV": 96}]},
    }
    monkeypatch.setattr(twixtools, "read_twix", lambda *_, **__: [{"mdb": blocks, "hdr": {"MeasYaps": protocol}}])
    (folder / "a.dat").write_bytes(b"twix")
    return read_mri(folder / "a.dat")[0]


@pytest.mark.parametrize("is_3d", [False, True], ids=["2D", "3D"])
@pytest.mark.parametrize("stored", [as_numpy, as_matlab, as_bart, as_fastmri, as_ismrmrd, as_siemens])
def test_every_format_is_unfolded(stored, is_3d, abdomen, rng, tmp_path, monkeypatch):
    coils = clean_coils(abdomen, 6 if is_3d else 2)
    kspace = kspace_of(coils + 0.001 * complex_noise(coils.shape, rng), (1, 2, 3) if is_3d else (2, 3))
    volume = stored(tmp_path, kspace * sampled(2)[:, None], is_3d, monkeypatch)
    assert rms(volume.voxels - coils) < 0.04 * rms(coils)
    assert "unfolded by GRAPPA" in volume.note and len(volume.noise_gain) == coils.shape[1]


@pytest.mark.parametrize("shift", [0, 1], ids=["2 x 2", "CAIPIRINHA"])
def test_a_slab_accelerated_along_both_axes_is_unfolded(shift, abdomen, rng, tmp_path):
    coils = clean_coils(abdomen, 24)[..., 20:28] * np.hanning(24)[:, None, None] ** 0.5
    depth = np.arange(24)[:, None] - 12
    lines = ((LINES % 2 == 0) & ((depth + shift * LINES // 2) % 2 == 0)) | (MIDDLE & (np.abs(depth) < 7))
    kspace = kspace_of(coils + 0.0002 * complex_noise(coils.shape, rng), (1, 2, 3))
    error = rms(read_array(tmp_path, kspace * lines[..., None], "coil,kz,y,x").voxels - coils)
    assert error < 0.7 * rms(kspace * ~lines[..., None])


def test_unfolding_in_parts_changes_nothing(coils, tmp_path, monkeypatch):
    kspace = kspace_of(coils[:, :1]) * sampled(2)[:, None]
    whole = read_array(tmp_path, kspace)
    monkeypatch.setattr("taskdenoise.mri.grappa._VALUES_A_PART", 100)
    parted = read_array(tmp_path, kspace)
    np.testing.assert_allclose(parted.voxels, whole.voxels, atol=1e-5)
    np.testing.assert_allclose(parted.noise_gain, whole.noise_gain, rtol=1e-2)


def test_the_noise_map_is_the_noise_that_unfolding_causes(abdomen, rng, tmp_path):
    """Every slice holds the same object, so they differ by their noise, which the map must make even."""
    noise = coil_noise(random_covariance(8, rng), (16, 48, 48), rng)
    volume = read_array(tmp_path, kspace_of(clean_coils(abdomen, 1) + 0.002 * noise) * sampled(3)[:, None])
    for whiten in (True, False):
        scan = CoilScan(volume.voxels, "", whiten=whiten, noise_scan=volume.noise_scan, noise_gain=volume.noise_gain)
        images, shading = np.abs(scan.all_combined()).swapaxes(0, 1)
        raised = np.sqrt(blur((images * shading).var(0), 2.0))
        raised, evened = (values[radius(48) < 15] for values in (raised, raised / shading.mean(0)))
        assert evened.std() / evened.mean() < 0.5 * raised.std() / raised.mean()


def test_whitening_lowers_the_error_of_an_accelerated_scan(abdomen, rng, tmp_path, command):
    clean = clean_coils(abdomen, 2)
    noise = coil_noise(np.diag([40.0, 1, 1, 1, 40, 1, 1, 1]), (2, 48, 48), rng)
    np.save(tmp_path / "scan.npy", kspace_of(clean + 0.004 * noise) * sampled(2)[:, None])
    errors = []
    for flag in ("--whiten", "--no-whiten"):
        command("mri", tmp_path / "scan.npy", tmp_path / "out.nrrd", flag, "--spacing", 1, 2, 5)
        errors.append(rms(read_voxels(tmp_path / "out.nrrd") - np.linalg.norm(clean, axis=0)))
    assert errors[0] < 0.85 * errors[1]
    assert read_mri(tmp_path / "out.nrrd")[0].spacing_mm == (5, 2, 1)


def test_a_separate_calibration_scan_serves_and_its_absence_is_named(coils, tmp_path):
    kspace = kspace_of(coils)
    regular = kspace * (LINES % 2 == 0)[:, None]
    with pytest.raises(td.InputError, match="too few calibration lines"):
        read_array(tmp_path, regular)
    np.save(tmp_path / "reference.npy", 3j * kspace[:, :, MIDDLE])
    assert rms(read_array(tmp_path, regular, calibration="reference.npy").voxels - coils) < 0.04 * rms(coils)

    reference = [(3j * kspace[:, 0, y], None, y, 0, 0, ismrmrd.ACQ_IS_PARALLEL_CALIBRATION) for y in range(16, 32)]
    lines = [(kspace[:, 0, y], None, y, 0, 0, 0) for y in range(0, 48, 2)]
    (volume,) = read_mri(write_ismrmrd(tmp_path / "a.h5", header((48, 48, 1), (96, 96, 5)), reference + lines))
    assert rms(volume.voxels - coils[:, :1]) < 0.04 * rms(coils)


def test_frames_that_take_turns_calibrate_each_other(coils, tmp_path):
    np.save(tmp_path / "a.npy", [kspace_of(coils) * (k == LINES % 2)[:, None] for k in (0, 1)])
    frames = read_mri(tmp_path / "a.npy", ArrayHints("frame,coil,z,y,x", "kspace"))
    assert len(frames) == 2 and max(rms(frame.voxels - coils) for frame in frames) < 0.04 * rms(coils)


def test_partial_fourier_is_completed_only_where_the_phase_is_smooth(coils, rng, tmp_path):
    lines = (LINES > -9)[:, None]
    empty, completed = (read_array(tmp_path, kspace_of(coils) * lines, zero_fill=flag) for flag in (True, False))
    assert rms(completed.voxels - coils) < 0.7 * rms(empty.voxels - coils) and "was completed" in completed.note
    assert empty.noise_gain is None and np.all(completed.noise_gain == 1)
    rough = kspace_of(coils * np.exp(2j * rng.normal(size=(48, 48)))) * lines
    left = read_array(tmp_path, rough)
    assert "left empty" in left.note and rms(kspace_of(left.voxels) - rough) < 1e-5 * rms(rough)


def test_what_cannot_be_unfolded_or_obeyed_is_refused(coils, rng, tmp_path, command):
    kspace = kspace_of(coils)
    with pytest.raises(td.InputError, match="too much for its 1 working coil"):
        read_array(tmp_path, kspace[:1] * sampled(2)[:, None])
    with pytest.raises(td.InputError, match="along every axis"):
        read_array(tmp_path, np.tile(kspace, (8, 1, 1)) * (rng.random((16, 48, 48)) < 0.3), "coil,kz,y,x")
    with pytest.raises(td.InputError, match="three sizes"):
        read_array(tmp_path, kspace, spacing=(1, 0, 1))
    image = write_image(tmp_path / "a.nrrd", np.abs(coils[0]))
    command("mri", image, tmp_path / "out.nrrd", "--spacing", 1, 1, 1, refusal="--spacing does not apply")
