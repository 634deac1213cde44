"""MR series: loaded by the panel or by Slicer, and denoised together."""

from dataclasses import replace

import nibabel
import numpy as np
import pytest
import slicer
from slicer.util import addVolumeFromArray, arrayFromVolume

import taskdenoise as td
from taskdenoise.io.reading import read_frames
from taskdenoise.io.volume_files import write_volume_file
from taskdenoise.scene import sequences
from taskdenoise.scene.outputs import find_output
from Testing.io.specimens import write_slices
from Testing.io.test_dicom_series import GRADIENTS, image, mosaics, voxels_of
from Testing.panels.steps import AXIAL, apply, preview, reopen, shown
from Testing.phantoms import rms

FRAMES = np.array([voxels_of(turn) for turn in range(4)])
SPACING = (2, 0.8, 0.8)
DIFFUSION = "vtkMRMLDiffusionWeightedVolumeNode"


def voxels_in(proxy):
    return np.array([arrayFromVolume(frame) for frame in sequences.frames_of(sequences.sequence_behind(proxy))])


def load(user, panel, path):
    with user.answering(path):
        user.click(panel.ui.loadButton)
    preview(user, panel)


def test_mosaics_are_previewed_together_and_exported_with_their_b_values(user, host, tmp_path):
    other = image(20, voxels_of(0)[0], SeriesInstanceUID="2.25.8", SeriesNumber=9)
    folder, panel = write_slices(tmp_path / "in", [*mosaics(), other]), host.select("SNACDL")
    load(user, panel, folder / "2.dcm")
    assert panel.ui.jointBox.visible and panel.ui.allFramesBox.text == "All 4 frames"
    together = td.denoise_mri(FRAMES, spacing_mm=SPACING)
    sequences.browsers_of(panel.outputs.source)[0].SetSelectedItemNumber(2)
    user.wait_until(lambda: panel.live.preview.frame == 2)
    preview(user, panel)
    np.testing.assert_allclose(arrayFromVolume(shown("Result")), together[2], atol=0.05)
    apply(user, panel)
    reopen(user, host, tmp_path)
    assert "in the scene" in panel.ui.statusLabel.text
    user.expand(panel.ui.outputSection)
    (tmp_path / "out").mkdir()
    with user.answering(tmp_path / "out"):
        user.click(panel.ui.dicomButton)
    user.wait_until(lambda: "Exporting" not in panel.ui.statusLabel.text)
    written = read_frames(tmp_path / "out")
    np.testing.assert_allclose([frame.voxels for frame in written], together, atol=0.1)
    np.testing.assert_allclose([frame.diffusion for frame in written], GRADIENTS, atol=1e-6)

    panel.ui.jointBox.checked = False
    assert "in the scene" not in panel.ui.statusLabel.text
    panel.load(str(folder / "4.dcm"))
    user.wait_until(lambda: "DICOM module" in panel.ui.statusLabel.text)


def test_a_diffusion_weighted_volume_comes_back_as_one_with_its_gradients(user, host, tmp_path):
    frames = read_frames(write_slices(tmp_path / "in", list(mosaics())))
    frames += [replace(frame, voxels=frame.voxels[::-1]) for frame in frames]  # Slicer saves four as a colour
    write_volume_file(frames, tmp_path / "dwi.nrrd", {})
    node, panel = host.load(tmp_path / "dwi.nrrd"), host.select("SNACDL")
    apply(user, panel, node)
    reopen(user, host, tmp_path)
    node = slicer.util.getNode("dwi")
    from_panel = arrayFromVolume(made := find_output(node, "denoised", DIFFUSION)).copy()
    wanted = td.denoise_mri(np.array([frame.voxels for frame in frames]), spacing_mm=SPACING)
    np.testing.assert_allclose(np.moveaxis(from_panel, -1, 0), wanted, atol=0.05)
    assert [made.GetBValue(k) for k in range(4)] == pytest.approx([each[0] for each in GRADIENTS], abs=0.01)
    np.testing.assert_allclose(made.GetDiffusionGradient(2), node.GetDiffusionGradient(2), atol=1e-5)

    arrayFromVolume(node)[:] *= 2
    slicer.util.arrayFromVolumeModified(node)
    result, residual = panel.logic.denoise(node)
    assert result is made and residual.IsA(DIFFUSION)
    np.testing.assert_allclose(arrayFromVolume(result), 2 * from_panel, atol=0.2)


def test_a_complex_series_keeps_its_phase(user, host, tmp_path, rng):
    frames = (FRAMES + 10j * rng.standard_normal(FRAMES.shape)).astype(np.complex64)
    nibabel.save(nibabel.Nifti1Image(frames.T, AXIAL), tmp_path / "echoes.nii.gz")
    load(user, panel := host.select("SNACDL"), tmp_path / "echoes.nii.gz")
    apply(user, panel)
    assert shown("Result").GetName() == "echoes denoised"
    wanted = np.abs(td.denoise_mri(frames, spacing_mm=(2, 0.7, 0.7)))
    assert rms(voxels_in(shown("Result")) - wanted) < 1e-3 * rms(wanted)


def test_a_real_and_an_imaginary_part_become_a_magnitude_and_its_phase(user, host, rng):
    joined = (FRAMES[0] + 10j * rng.standard_normal(FRAMES[0].shape)) * np.exp(2j)
    real, imaginary = (addVolumeFromArray(part.astype("f4"), AXIAL) for part in (joined.real, joined.imag))
    panel = host.select("SNACDL")
    panel.ui.inputSelector.setCurrentNode(real)
    panel.ui.imaginarySelector.setCurrentNode(real)
    assert "its own imaginary part" in panel.ui.statusLabel.text
    panel.ui.imaginarySelector.setCurrentNode(imaginary)
    preview(user, panel)
    wanted = np.abs(td.denoise_mri(joined, spacing_mm=(2, 0.7, 0.7)))
    assert rms(arrayFromVolume(shown("Result")) - wanted) < 1e-3 * rms(wanted)
