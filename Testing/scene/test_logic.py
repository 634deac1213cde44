"""The console's side of both modules, on real MRML nodes."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest
import slicer
from PIL import Image
from scipy.spatial.transform import Rotation
from slicer.util import addVolumeFromArray, arrayFromTableColumn, arrayFromVolume

import taskdenoise as td
from taskdenoise.io.reading import read_volume
from taskdenoise.mri.simulation import coil_noise, simulate_scan
from taskdenoise.scene.coil_data import add_coil_sets, whitened_combination
from taskdenoise.scene.volumes import ijk_to_ras
from Testing.phantoms import PICTURES, body, rms, write_image, write_series


@pytest.fixture
def ct(host):
    from SigmaDenoise import SigmaDenoiseLogic

    return SigmaDenoiseLogic()


@pytest.fixture
def mri(host):
    from SNACDL import SNACDLLogic

    return SNACDLLogic()


def moved(node):
    transform, matrix = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode"), np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_rotvec([0.3, 0.2, -0.5]).as_matrix(), (40, -7, 12)
    slicer.util.updateTransformMatrixFromArray(transform, matrix)
    node.SetAndObserveTransformNodeID(transform.GetID())
    return matrix


def test_outputs_keep_geometry_transform_folder_and_provenance(ct, host, tmp_path):
    node = host.scene.load(
        write_image(tmp_path / "a.nrrd", body(), direction=Rotation.from_rotvec([0.1, 0, 0.2]).as_matrix())
    )
    moved(node)
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    folder = hierarchy.CreateFolderItem(hierarchy.GetSceneItemID(), "study")
    hierarchy.CreateItem(folder, node)
    denoised, residual = ct.denoise(node, sigma=1.0)
    np.testing.assert_array_equal(arrayFromVolume(node), body())
    np.testing.assert_allclose(arrayFromVolume(denoised), td.denoise_ct(body(), (2, 0.7, 0.7), 1), atol=1e-3)
    np.testing.assert_allclose(arrayFromVolume(denoised) + arrayFromVolume(residual), body(), atol=1e-3)
    for output in (denoised, residual):
        np.testing.assert_array_equal(ijk_to_ras(output), ijk_to_ras(node))
        assert output.GetTransformNodeID() == node.GetTransformNodeID()
        assert hierarchy.GetItemParent(hierarchy.GetItemByDataNode(output)) == folder
        assert (
            output.GetAttribute("TaskDenoise.Sigma") == "1.0"
            and len(output.GetAttribute("TaskDenoise.WeightsSha256")) == 64
        )
    assert denoised.GetDisplayNode().GetWindow() == node.GetDisplayNode().GetWindow()
    assert residual.GetDisplayNode().GetLevel() == 0


def test_a_second_run_reuses_its_outputs_unless_one_was_renamed(ct):
    node = addVolumeFromArray(body())
    first = ct.denoise(node)
    assert ct.denoise(node, sigma=2) == first
    first[0].SetName("mine")
    assert ct.denoise(node)[0] is not first[0] and first[0].GetAttribute("TaskDenoise.Sigma") == "2.0"


def test_what_cannot_be_denoised_is_refused_and_adds_nothing(ct):
    node = addVolumeFromArray(body())
    for arguments, options, cause in (
        ([None], {}, "Choose a volume"),
        ([slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode")], {}, "empty"),
        ([addVolumeFromArray(np.zeros((2, 8, 8, 3), "u1"), nodeClassName="vtkMRMLVectorVolumeNode")], {}, "colour"),
        ([addVolumeFromArray(np.ones((2, 8, 8), "u1"), nodeClassName="vtkMRMLLabelMapVolumeNode")], {}, "label map"),
        ([node], {"denoised": node}, "different"),
    ):
        count = len(slicer.util.getNodesByClass("vtkMRMLVolumeNode"))
        with pytest.raises(td.InputError, match=cause):
            ct.denoise(*arguments, **options)
        assert len(slicer.util.getNodesByClass("vtkMRMLVolumeNode")) == count


def test_the_demo_slice_is_rendered_in_three_views(ct, user):
    node = ct.load_sample()
    ct.show_side_by_side(node, *ct.denoise(node))
    user.screenshot(PICTURES / "console.png")
    picture, brains = np.array(Image.open(PICTURES / "console.png").convert("L"), float), []
    for label in ("Input", "Result", "Residual"):
        centre = user.view(label).mapToGlobal(user.view(label).rect().center())
        brains.append(picture[centre.y() + 50 : centre.y() + 80, centre.x() - 30 : centre.x() + 30])
    assert brains[1].std() < 0.6 * brains[0].std()
    assert brains[1].mean() == pytest.approx(brains[0].mean(), abs=4)
    assert brains[2].mean() == pytest.approx(127.5, abs=4) and brains[2].std() > 10


def test_exported_dicom_lies_over_its_source_in_slicers_reader(ct, host, tmp_path):
    source = host.scene.load(write_series(tmp_path / "in", [4, 2, 0]))
    denoised, _ = ct.denoise(source)
    ct.export_dicom(denoised, tmp_path / "out", source=tmp_path / "in")
    exported = host.scene.load(tmp_path / "out")
    np.testing.assert_allclose(ijk_to_ras(exported), ijk_to_ras(source), atol=1e-6)
    np.testing.assert_array_equal(arrayFromVolume(exported), np.rint(arrayFromVolume(denoised)))
    assert read_volume(tmp_path / "out").patient == read_volume(tmp_path / "in").patient != ""
    with pytest.raises(td.InputError, match="does not match"):
        ct.export_dicom(denoised, tmp_path / "other", source=write_series(tmp_path / "wrong", [0, 3, 6]))


def test_console_and_shell_agree_on_a_transformed_oblique_volume(ct, host, tmp_path, command):
    path = write_image(tmp_path / "a.nrrd", body(3, 128), direction=Rotation.from_rotvec([0.1, 0.3, 0.2]).as_matrix())
    node, points = host.scene.load(path), slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
    points.AddControlPoint((moved(node) @ ijk_to_ras(node) @ [70, 55, 1, 1])[:3].tolist())
    ct.set_lesion(points, 0, kind="calcification", contrast=80)
    table = ct.evaluate(node, points, realisations=24, seed=5, redcnn=False)
    words = ["--lesion", "calcification", "--contrast", 80, "--realisations", 24, "--seed", 5, "--no-redcnn"]
    command("evaluate", path, "--at", 70, 55, 1, *words, "--csv", tmp_path / "a.csv")
    with (tmp_path / "a.csv").open() as file:
        assert [float(row["d_prime"]) for row in csv.DictReader(file)] == arrayFromTableColumn(
            table, "d_prime"
        ).tolist()
    np.testing.assert_array_equal(arrayFromVolume(node), body(3, 128))


@pytest.mark.parametrize("count", [2, 5])
def test_coil_data_and_its_noise_scan_come_back_with_a_saved_scene(count, mri, abdomen, tmp_path, rng):
    from taskdenoise.core.volume import Volume
    from taskdenoise.io.coil_sets import _coil_set

    scan = simulate_scan(abdomen[:, :64, :80], 5, rng, coils=count)
    noise_scan = coil_noise(scan.covariance, (60,), rng)
    add_coil_sets([_coil_set(Volume(scan.coils, np.eye(3)[::-1], np.zeros(3), "", noise_scan=noise_scan))], "raw")
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "a.mrb"))
    slicer.mrmlScene.Clear()
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "a.mrb"), True)
    for whiten in (True, False):
        expected = np.abs(td.denoise_coils(scan.coils, whiten, noise_scan))
        assert rms(arrayFromVolume(mri.denoise(slicer.util.getNode("raw"), whiten=whiten)[0]) - expected) < 1e-3 * rms(
            expected
        )


def test_coils_edited_after_loading_are_combined_again(mri, abdomen, tmp_path, rng):
    np.save(tmp_path / "raw.npy", simulate_scan(abdomen[:, :64, :80], 5, rng).coils)
    node = mri.load_raw(tmp_path / "raw.npy")
    coils = node.GetNodeReference("TaskDenoise.Coils")
    assert whitened_combination(node) is not None
    before = arrayFromVolume(mri.denoise(node)[0]).copy()
    arrayFromVolume(coils)[...] *= 2
    slicer.util.arrayFromVolumeModified(coils)
    assert rms(arrayFromVolume(mri.denoise(node)[0]) - 2 * before) < 1e-3 * rms(before)


def test_a_complex_file_and_a_phase_volume_give_the_complex_result(mri, host, abdomen, tmp_path, rng):
    image = simulate_scan(abdomen, 5, rng, coils=1).coils[0]
    whole, magnitude, phase = (
        host.scene.load(write_image(tmp_path / f"{k}.nrrd", v))
        for k, v in enumerate((image, np.abs(image), np.angle(image)))
    )
    for node in (mri.denoise(whole)[0], mri.denoise(magnitude, phase=phase)[0]):
        assert rms(arrayFromVolume(node) - np.abs(td.denoise_mri(image))) < 1e-3 * rms(image)


def test_the_recipes_in_the_docs_run(host, tmp_path, monkeypatch):
    docs = Path(__file__).resolve().parents[2] / "docs"
    monkeypatch.chdir(tmp_path)
    names = {"slicer": slicer}
    for recipe in re.findall(r"```python\n(.*?)```", (docs / "scripting.md").read_text(), re.DOTALL):
        exec(recipe, names)
    assert (tmp_path / "detectability.html").exists() and names["found"].low > 0
