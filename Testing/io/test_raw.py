import re

import h5py
import ismrmrd
import numpy as np
import pytest
import twixtools
from scipy import io
from scipy.spatial.transform import Rotation

import taskdenoise as td
from taskdenoise.core.blur import blur
from taskdenoise.io.mri_reading import read_mri
from taskdenoise.io.raw import ArrayHints
from taskdenoise.io.raw.gridding import grid
from taskdenoise.mri.simulation import ring_of_coils, simulate_scan
from Testing.phantoms import radius, read_voxels, rms, write_image


@pytest.fixture
def coils(abdomen, rng):
    """[4, 2, 48, 48]"""
    return simulate_scan(np.concatenate([abdomen[:, 40:88, 50:98], abdomen[:, 60:108, 70:118]]), 15, rng, coils=4).coils


def kspace_of(images, axes=(-2, -1)):
    return np.fft.fftshift(np.fft.fftn(np.fft.ifftshift(images, axes), axes=axes, norm="ortho"), axes).astype(
        np.complex64
    )


def header(encoded, field, trajectory="cartesian", scanner=""):
    def space(name, matrix, size):
        parts = ("".join(f"<{a}>{v}</{a}>" for a, v in zip("xyz", values, strict=True)) for values in (matrix, size))
        return "<{0}><matrixSize>{1}</matrixSize><fieldOfView_mm>{2}</fieldOfView_mm></{0}>".format(name, *parts)

    spaces = space("encodedSpace", encoded, field) + space("reconSpace", (48, 48, encoded[2]), (96, 96, field[2]))
    return f'<ismrmrdHeader xmlns="http://www.ismrm.org/ISMRMRD">{scanner}<encoding>{spaces}<trajectory>{trajectory}</trajectory></encoding></ismrmrdHeader>'


def write_ismrmrd(path, xml, readouts, position=(0, 0, 0), axes=((1, 0, 0), (0, 1, 0), (0, 0, 1))):
    with ismrmrd.Dataset(path) as file:
        file.write_xml_header(xml)
        for samples, trajectory, line, partition, number, flag in readouts:
            found = ismrmrd.Acquisition.from_array(np.ascontiguousarray(samples, np.complex64), trajectory)
            found.idx.kspace_encode_step_1, found.idx.kspace_encode_step_2, found.idx.slice = line, partition, number
            found.position[:], found.center_sample = np.add(position, (0, 0, 6 * number)), samples.shape[1] // 2
            found.read_dir[:], found.phase_dir[:], found.slice_dir[:] = axes
            if flag:
                found.set_flag(flag)
            file.append_acquisition(found)
    return path


def test_cartesian_ismrmrd_gives_the_images_their_geometry_and_the_noise_scan(coils, tmp_path):
    kspace = kspace_of(np.pad(coils, ((0, 0), (0, 0), (0, 0), (24, 24))))
    lines = [(kspace[:, z, y], None, y, 0, z, 0) for z in (1, 0) for y in range(48)]
    noise = (kspace[:, 0, 0], None, 0, 0, 0, ismrmrd.ACQ_IS_NOISE_MEASUREMENT)
    navigator = (kspace[:, 0, 24], None, 3, 0, 0, ismrmrd.ACQ_IS_NAVIGATION_DATA)
    xml = header((96, 48, 1), (192, 96, 5))
    (volume,) = read_mri(write_ismrmrd(tmp_path / "a.h5", xml, [noise, navigator, *lines]))
    assert rms(volume.voxels - coils) < 1e-5 * rms(coils)
    assert volume.spacing_mm == (6, 2, 2) and volume.origin.tolist() == [-48, -48, 0]
    np.testing.assert_array_equal(volume.noise_scan, noise[0])
    with pytest.raises(td.InputError, match="undersampled"):
        read_mri(write_ismrmrd(tmp_path / "b.h5", xml, lines[::2]))


@pytest.mark.parametrize("change", [("<reconSpace>.*</reconSpace>", ""), (">96<", ">20<")])
def test_ismrmrd_with_a_bare_header_is_read_whole_and_says_what_was_assumed(change, coils, tmp_path):
    xml = re.sub(*change, header((48, 48, 1), (0, 0, 0), "Cartesian"))
    lines = [(kspace_of(coils)[:, 0, y], None, y, 0, 0, 0) for y in range(48)]
    (volume,) = read_mri(write_ismrmrd(tmp_path / "a.h5", xml, lines))
    assert rms(volume.voxels - coils[:, :1]) < 1e-5 * rms(coils)
    assert volume.spacing_mm == (1, 1, 1) and "1 mm voxels" in volume.note


def test_3d_ismrmrd_is_transformed_along_its_partitions(coils, tmp_path):
    kspace = kspace_of(coils, (1, 2, 3))
    lines = [(kspace[:, z, y], None, y, z, 0, 0) for z in range(2) for y in range(48)]
    (volume,) = read_mri(write_ismrmrd(tmp_path / "a.h5", header((48, 48, 2), (96, 96, 4)), lines))
    assert rms(volume.voxels - coils) < 1e-5 * rms(coils)


@pytest.mark.parametrize(("suffix", "vendor"), [(".dat", "SIEMENS"), (".h5", "Siemens Healthineers"), (".h5", "Other")])
def test_a_point_in_an_oblique_off_centre_slab_keeps_its_place_in_the_patient(suffix, vendor, tmp_path, monkeypatch):
    turn = Rotation.from_euler("xyz", (20, -35, 70), degrees=True)
    phase, read, normal = turn.as_matrix().T
    centre, table = (12, -30, 45), (0, 0, 20)
    image = np.zeros((1, 6, 48, 96))
    image[0, 3 + 1, 24 - 5, 48 + 9] = 1
    point = np.add(centre, table) + 2 * (normal - 5 * phase + 9 * read)
    kspace = kspace_of(image, (1, 2, 3))
    kspace = kspace if vendor == "Other" else kspace.conj()  # a forward transform gives Siemens' image
    lines = [(kspace[:, z, y], None, y, z, 0, 0) for z in range(6) for y in range(48)]
    path = tmp_path / f"a{suffix}"
    if suffix == ".h5":
        scanner = (
            "<measurementInformation><relativeTablePosition><x>0</x><y>0</y><z>20</z></relativeTablePosition>"
            f"</measurementInformation><acquisitionSystemInformation><systemVendor>{vendor}</systemVendor>"
            "</acquisitionSystemInformation>"
        )
        write_ismrmrd(path, header((96, 48, 6), (192, 96, 12), scanner=scanner), lines, centre, (read, phase, normal))
    else:
        blocks = [twixtools.mdb.Mdb_local(samples) for samples, *_ in lines]
        for block, (_, _, line, partition, *_) in zip(blocks, lines, strict=True):
            head, place = block.mdh, block.mdh.SliceData.SlicePos
            head.Counter.Lin, head.Counter.Par = line, partition
            head.CenterCol, head.CenterLin, head.CenterPar = 48, 24, 3
            place.Sag, place.Cor, place.Tra = centre
            head.SliceData.Quaternion[:] = np.roll(turn.as_quat(), 1)
        sizes = {"lBaseResolution": 48, "lPhaseEncodingLines": 48, "lPartitions": 6}
        protocol = {
            "sKSpace": {"ucTrajectory": 1, "ucDimension": 4, **sizes},
            "sSliceArray": {"asSlice": [{"dThickness": 12, "dPhaseFOV": 96, "dReadoutFOV": 96}]},
        }
        scan = {
            "mdb": blocks,
            "hdr": {"MeasYaps": protocol, "Dicom": {"lGlobalTablePosSag": "", "lGlobalTablePosTra": 20}},
        }
        monkeypatch.setattr(twixtools, "read_twix", lambda *_, **__: [scan])
        path.write_bytes(b"twix")
    (volume,) = read_mri(path)
    brightest = np.unravel_index(np.abs(volume.voxels).argmax(), volume.voxels.shape)
    np.testing.assert_allclose(volume.origin + brightest @ volume.steps, point, atol=1e-3)


def spokes(count):
    """[spoke, sample, (x, y)] in cells of a 48-pixel matrix, each from the centre to just short of the edge."""
    ends = np.exp(2j * np.pi * np.arange(count) / count)[:, None, None] * np.arange(0, 23, 0.5)[:, None]
    return np.concatenate([ends.real, ends.imag], -1).astype(np.float32)


def spirals(count, of):
    time = np.linspace(0, 1, 900)[:, None]
    path = 24 * time * np.exp(2j * np.pi * (24 / of * time + np.arange(count)[:, None, None] / count))
    return np.concatenate([path.real, path.imag], -1).astype(np.float32)


def samples_at(points, images):
    """The Fourier sum of [coil, ...] images at [..., axis] points, taken directly."""
    axes = zip(points.reshape(-1, points.shape[-1]).T, images.shape[1:], strict=True)
    *others, last = (np.exp(-2j * np.pi * np.outer(np.arange(n) - n // 2, k) / n) / n**0.5 for k, n in axes)
    sums = images @ last
    for waves in others[::-1]:
        sums = (sums * waves).sum(-2)
    return sums.reshape(-1, *points.shape[:-1])


def along(trajectory, images, unit=1, partition=0):
    samples = samples_at(trajectory[..., ::-1], images)
    return [(samples[:, k], path * np.float32(unit), k, partition, 0, 0) for k, path in enumerate(trajectory)]


@pytest.fixture
def ring():
    """[2, 48, 48] with a dark middle, which a haze would fill."""
    return blur(1.0 * (abs(radius(48) - 14) < 5), 1.2) * np.array([1, 2j])[:, None, None]


@pytest.mark.parametrize("unit", [1, 1 / 48, np.pi / 24, 1000 / 96], ids=["cells", "half", "radians", "per metre"])
def test_radial_ismrmrd_is_gridded_true_to_size_and_scale_in_any_usual_unit(unit, ring, tmp_path):
    xml = header((96, 160, 1), (192, 96, 5), "radial")
    (volume,) = read_mri(write_ismrmrd(tmp_path / "a.h5", xml, along(spokes(160), ring, unit)))
    assert rms(volume.voxels[:, 0] - ring) < 0.02 * rms(ring)


def test_a_stack_of_spirals_is_gridded_at_its_own_resolution_unless_undersampled(ring, tmp_path):
    slab = np.stack([ring, 0.5 * ring[::-1]], 1)
    xml = header((48, 48, 2), (96, 96, 4), "spiral").replace(
        "<reconSpace><matrixSize><x>48</x><y>48</y>", "<reconSpace><matrixSize><x>96</x><y>96</y>"
    )
    planes, lengths = kspace_of(slab, (1,)), (750, 900)  # the outer plane stops short, as in a sphere
    full, half = (
        [line for z in (0, 1) for line in along(spirals(count, of=8)[:, : lengths[z]], planes[:, z], 1 / 48, z)]
        for count in (8, 4)
    )
    (volume,) = read_mri(write_ismrmrd(tmp_path / "a.h5", xml, full))
    assert volume.spacing_mm == (2, 2, 2) and rms((volume.voxels - slab)[..., radius(48) < 22]) < 0.03 * rms(slab)
    with pytest.raises(td.InputError, match="undersampled"):
        read_mri(write_ismrmrd(tmp_path / "b.h5", xml, half))


def test_3d_radial_lines_are_gridded():
    ball = np.exp(-((np.indices((16, 16, 16)) - [[[[7]]], [[[8]]], [[[10]]]]) ** 2).sum(0) / 6)[None] + 0j
    height, turn = np.linspace(-1, 1, 900), 2.39996 * np.arange(900)
    ends = np.array([height, *np.sqrt(1 - height**2) * [np.cos(turn), np.sin(turn)]]).T
    points = (ends[:, None] * np.arange(0, 8, 0.5)[:, None]).reshape(-1, 3).astype(np.float32)
    assert rms(grid(samples_at(points, ball), points, (16, 16, 16)) - ball) < 0.04 * rms(ball)


def test_k_space_whose_third_axis_is_not_what_its_format_implies_is_asked_about(abdomen, tmp_path, rng):
    coils = ring_of_coils(4, (48, 48), rng)[:, None] * [abdomen[0, 40 + k : 88 + k, 50:98] for k in range(6)]
    np.save(tmp_path / "slab.npy", kspace_of(coils, (1, 2, 3)))
    kspace_of(coils).tofile(tmp_path / "slices.cfl")
    (tmp_path / "slices.hdr").write_text("48 48 6 4")
    for name, axes in (("slab.npy", "coil,kz,y,x"), ("slices.cfl", "x,y,z,coil")):
        with pytest.raises(td.InputError, match=f'axes="{axes}"'):
            read_mri(tmp_path / name)
        assert rms(read_mri(tmp_path / name, ArrayHints(axes))[0].voxels - coils) < 1e-5 * rms(coils)


def test_every_array_format_gives_the_same_coils(coils, tmp_path):
    np.save(tmp_path / "a.npy", coils)
    np.savez(tmp_path / "a.npz", other=np.ones(3), data=kspace_of(coils))
    io.savemat(tmp_path / "a.mat", {"k": kspace_of(coils).transpose(2, 3, 1, 0)})
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["kspace"] = kspace_of(coils).swapaxes(0, 1)
    kspace_of(coils, (1, 2, 3)).tofile(tmp_path / "a.cfl")
    (tmp_path / "a.hdr").write_text("# Dimensions\r\n48 48 2 4 1 \r\n")
    hints = {"a.npz": ArrayHints(variable="data"), "a.mat": ArrayHints("y,x,z,coil")}
    for name in ("a.npy", "a.npz", "a.mat", "a.h5", "a.cfl", "a"):
        assert rms(read_mri(tmp_path / name, hints.get(name, ArrayHints()))[0].voxels - coils) < 1e-5 * rms(coils), name


def test_what_is_ambiguous_or_unusable_is_named(coils, tmp_path, command, rng):
    arrays = {
        "--axes": coils[:, 0],
        "coils from slices": coils.transpose(2, 3, 1, 0),
        "--domain": rng.normal(size=(40, 40)) + 0j,
        "undersampled": kspace_of(coils) * (np.arange(48) % 2),
        "cannot be read": np.array([{}], object),
    }
    for number, (cause, array) in enumerate(arrays.items()):
        np.save(tmp_path / f"{number}.npy", array)
        command("mri", tmp_path / f"{number}.npy", tmp_path / "out.nrrd", refusal=cause)
    h5py.File(tmp_path / "empty.h5", "w").close()
    command("mri", tmp_path / "empty.h5", tmp_path / "out.nrrd", refusal="no raw data")
    (tmp_path / "a.dat").write_bytes(b"not twix" * 100)
    command("mri", tmp_path / "a.dat", tmp_path / "out.nrrd", refusal="cannot be read")


def test_the_command_gives_what_python_gives(coils, tmp_path, command):
    np.save(tmp_path / "coils.npy", coils)
    image = coils[0]
    paths = [
        write_image(tmp_path / name, values)
        for name, values in (("c.nrrd", image), ("m.nii", np.abs(image)), ("p.nii", np.angle(image)))
    ]
    for words, expected in (
        ([tmp_path / "coils.npy", "--no-whiten"], np.abs(td.denoise_coils(coils, whiten=False))),
        ([paths[0], "--complex"], td.denoise_mri(image)),
        ([paths[1], "--phase", paths[2]], np.abs(td.denoise_mri(image))),
        ([paths[1]], td.denoise_mri(np.abs(image))),
    ):
        command("mri", words[0], tmp_path / "out.nrrd", *words[1:])
        assert rms(read_voxels(tmp_path / "out.nrrd") - expected) < 1e-3 * rms(expected)
