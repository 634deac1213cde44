"""What the three views show, judged by their pixels."""

import re
import zipfile

import numpy as np
import pytest
import slicer
from slicer.util import addVolumeFromArray, arrayFromVolume

from Testing.panels.steps import (
    AXIAL,
    VIEWS,
    add_lesion,
    add_scan,
    apply,
    compute,
    layout_node,
    preview,
    reopen,
    shown,
    slice_logic,
    world,
)
from Testing.phantoms import body, write_image


def width_filled(user, label):
    """The share of a view's width that the phantom's disc takes. Fitted, that is about 0.82."""
    return (user.pixels(label) > 60).mean(0).astype(bool).mean()


def zoom(label):
    node = slice_logic(label).GetSliceNode()
    return node.GetFieldOfView()[0] / node.GetDimensions()[0]


def middle(user, label):
    pixels = user.pixels(label)
    return pixels[tuple(slice(n // 2 - 20, n // 2 + 20) for n in pixels.shape)]


def test_the_first_input_fills_all_three_views(user, panel):
    """In the application, this must come first: only new views go wrong."""
    preview(user, panel, add_scan("A", origin=(300, 0, 500)))
    for label in VIEWS[:2]:
        assert width_filled(user, label) == pytest.approx(0.82, abs=0.04)
    assert middle(user, "Residual").std() > 10


def test_compute_and_reopening_keep_the_zoom_and_the_data_tree_gets_no_plot_series(user, host, panel, tmp_path):
    apply(user, panel, add_scan("A"))
    before = zoom("Input")
    add_lesion(panel)
    compute(user, panel)
    user.wait(0.2)
    for label in VIEWS:
        assert zoom(label) == pytest.approx(before, rel=0.03)
    series, hierarchy = slicer.util.getNodesByClass("vtkMRMLPlotSeriesNode"), slicer.mrmlScene.GetSubjectHierarchyNode()
    assert series and all(node.GetHideFromEditors() and not hierarchy.GetItemByDataNode(node) for node in series)
    with_plot = layout_node().GetViewArrangement()
    reopen(user, host, tmp_path)
    assert layout_node().GetViewArrangement() == with_plot and zoom("Result") == pytest.approx(before, rel=0.15)


@pytest.mark.parametrize("maximised", ["Red", "Residual"])
def test_the_preview_appears_although_a_view_was_maximised(maximised, user, panel):
    if maximised in VIEWS:
        preview(user, panel, add_scan("A"))
    layout_node().AddMaximizedViewNode(slice_logic(maximised).GetSliceNode())
    user.wait(0.1)
    preview(user, panel, add_scan("B", origin=(300, 0, 500)))
    assert not layout_node().GetNumberOfMaximizedViewNodes()
    assert width_filled(user, "Result") == pytest.approx(0.82, abs=0.04)


@pytest.mark.parametrize("in_the_panel", [True, False])
def test_a_newly_loaded_patient_is_shown_and_the_input_stays_the_users_choice(
    in_the_panel, user, host, panel, tmp_path
):
    own = layout_node().GetViewArrangement()
    apply(user, panel, first := add_scan("A"))
    if not in_the_panel:
        host.select(None)
    second = host.load(write_image(tmp_path / "B.nrrd", body(seed=5)))
    user.wait(0.25)
    assert layout_node().GetViewArrangement() == own and shown("Red") is second
    host.select("SigmaDenoise")
    user.wait(0.25)
    assert layout_node().GetViewArrangement() == own and '"B" is on screen' in panel.ui.statusLabel.text
    assert panel.ui.inputSelector.currentNode() is first
    preview(user, panel, second)
    assert shown("Input") is second and width_filled(user, "Result") > 0.7


def test_a_scene_saved_during_a_preview_reopens_on_its_scan(user, host, panel, tmp_path):
    preview(user, panel, add_scan("A", origin=(300, 0, 500)))
    host.save_scene(tmp_path / "a.mrb")
    host.select(None)
    slicer.mrmlScene.Clear()
    host.load_scene(tmp_path / "a.mrb")
    user.wait(0.2)
    assert layout_node().GetViewArrangement() < 100 and shown("Red").GetName() == "A"
    assert user.pixels("Red").std() > 20


def test_a_saved_scene_names_no_layout_that_a_plain_slicer_lacks_and_still_reopens_side_by_side(
    user, host, panel, tmp_path
):
    apply(user, panel, add_scan("A"))
    host.select(None)
    reopen(user, host, tmp_path)
    with zipfile.ZipFile(tmp_path / "scene.mrb") as bundle:
        text = bundle.read(next(name for name in bundle.namelist() if name.endswith(".mrml"))).decode()
    assert all(int(number) < 100 for number in re.findall(r'currentViewArrangement="(\d+)"', text))
    assert [shown(label).GetName() for label in VIEWS] == ["A", "A denoised", "A residual"]
    assert 0 < middle(user, "Result").std() < middle(user, "Input").std()


def test_closing_the_scene_gives_the_users_layout_back(user, host, panel):
    own = layout_node().GetViewArrangement()
    apply(user, panel, add_scan("A"))
    host.select(None)
    slicer.mrmlScene.Clear()
    assert layout_node().GetViewArrangement() == own


def test_one_key_flips_input_and_result_in_the_same_view(user, panel):
    preview(user, panel, add_scan("A"))
    panel.ui.windowBox.currentIndex = 1
    before = [middle(user, label) for label in VIEWS[:2]]
    assert before[1].std() < 0.8 * before[0].std()
    for expected in (before[::-1], before):
        user.point_at(user.view("Residual"))
        user.key("x")
        for label, pixels in zip(VIEWS[:2], expected, strict=True):
            assert middle(user, label).std() == pytest.approx(pixels.std(), rel=0.08)
        assert (slice_logic("Result").GetSliceNode().GetLayoutLabel() == "Input") == (expected is not before)


def test_window_presets_set_both_views_and_a_finished_preview_is_not_called_unfinished(user, panel):
    preview(user, panel, add_scan("A"))
    assert "Unfinished" not in shown("Result").GetName()
    for name, window in {"Lung": (1500, -600), "Brain": (80, 40)}.items():
        panel.ui.windowBox.currentText = name
        for display in (shown(label).GetDisplayNode() for label in VIEWS[:2]):
            assert (display.GetWindow(), display.GetLevel()) == window


@pytest.mark.parametrize("finish", [preview, apply])
def test_a_region_gives_the_mean_and_the_noise_before_and_after(finish, user, panel):
    finish(user, panel, node := addVolumeFromArray(body() + np.arange(96, dtype="f") / 4, AXIAL * [1, -1, 1, 1]))
    user.place(panel.ui.regionButton, "Result", 0.5, 0.5)
    panel.controls["Region"].SetNthControlPointPosition(0, *world(node, (30, 55, 1)))
    inside = np.hypot(*(np.mgrid[:96, :96] - np.array([55, 30])[:, None, None])) * 0.7 <= 7.5
    result = arrayFromVolume(panel.logic.denoise(node)[0] if finish is preview else shown("Result"))
    before, after = arrayFromVolume(node)[1][inside], result[1][inside]
    reading = [float(number) for number in re.findall(r"-?\d+\.\d", panel.ui.regionLabel.text)]
    assert reading == pytest.approx([before.mean(), after.mean(), before.std(), after.std()], abs=0.07)
    user.click(panel.ui.regionButton)
    assert not panel.ui.regionLabel.visible and not slicer.util.getNodes("Region*")
