"""A user who does things at random with two patients loaded, and the rules that must hold after each step.

A patient is known by the value of their tissue, which denoising keeps.
"""

import random

import numpy as np
import slicer
from slicer.util import arrayFromVolume

from Testing.panels.steps import VIEWS, edit, harden, layout_node, shown, slice_logic, world
from Testing.phantoms import body, write_image

TISSUE_HU = {"Ann": 40, "Bob": 240}
SIZE = 64
ROLES = ("denoised", "residual")


def volumes():
    return [node for node in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode") if not node.GetHideFromEditors()]


def scan_behind(node):
    while node and node.GetAttribute("TaskDenoise.Role"):
        node = node.GetNodeReference("TaskDenoise.Input")
    return node


def tissue(node):
    return float(np.median(arrayFromVolume(node)[:, 24:40, 24:40]))


class RandomUser:
    def __init__(self, user, host, folder, seed):
        self.user, self.host, self.folder, self.dice = user, host, folder, random.Random(seed)
        self.name, self.panel = "SigmaDenoise", host.select("SigmaDenoise")
        self.chosen = {"SigmaDenoise": None, "SNACDL": None}
        self.known, self.history, self.results_seen = {}, [], 0
        self.panel.ui.sigmaSlider.value = 0.5  # a panel that has been touched no longer offers the scan on screen
        host.select("SNACDL").ui.strengthSlider.value = 0.9
        host.select("SigmaDenoise")

    def run(self, count):
        weights = {self.choose_input: 14, self.apply: 16, self.wait: 14, self.switch_module: 8, self.delete: 7}
        weights |= dict.fromkeys((self.create_output, self.choose_output, self.set_a_control, self.choose_phase), 5)
        weights |= dict.fromkeys((self.rename, self.edit_or_move, self.toggle_live, self.flip, self.maximise), 3)
        weights |= {self.place_lesion: 2, self.change_layout: 2, self.reopen: 1}
        for number in range(1, count + 1):
            for patient in set(TISSUE_HU) - {node.GetName() for node in volumes()}:
                self.load(patient)
            action = self.dice.choices(list(weights), list(weights.values()))[0]
            action = action if number % 8 else self.look_at_a_result
            self.history.append(action.__name__)
            action()
            self.user.wait(0.01)
            self.check()

    def look_at_a_result(self):
        """Left to chance, a slow machine may finish none while it is on screen, and so check none."""
        self.name, self.panel = "SigmaDenoise", self.host.select("SigmaDenoise")
        self.user.wait_until(self.is_free)
        if not self.panel.controls["Input"]:
            self.choose_input()
        for is_on in (False, True):
            self.panel.ui.sideBySideBox.checked = is_on
        self.user.wait_until(lambda: self.panel.live.preview.is_complete and shown("Residual"))

    def scans(self):
        return [node for node in volumes() if node.GetName() in TISSUE_HU]

    def outputs(self, role=None):
        return [node for node in volumes() if node.GetAttribute("TaskDenoise.Role") in ([role] if role else ROLES)]

    def load(self, patient):
        voxels = body(2, SIZE, seed=self.dice.randrange(100))
        voxels[voxels > -500] += TISSUE_HU[patient] - 40
        self.host.load(write_image(self.folder / f"{patient}.nrrd", voxels)).SetName(patient)

    def is_free(self):
        return self.name and self.panel.ui.inputSection.enabled

    def choose_input(self):
        if self.is_free():
            self.panel.ui.inputSelector.setCurrentNode(node := self.dice.choice(self.scans()))
            self.chosen[self.name] = node.GetName()

    def choose_phase(self):
        if self.name == "SNACDL" and self.is_free() and self.panel.ui.phaseSelector.enabled:
            self.panel.ui.phaseSelector.setCurrentNode(None)

    def apply(self):
        if self.name and self.panel.ui.applyButton.enabled:
            self.panel.ui.applyButton.click()
            if self.dice.random() < 0.7:
                self.user.wait_until(lambda: self.panel.ui.applyButton.text == "Apply")

    def wait(self):
        self.user.wait(self.dice.uniform(0.05, 0.25))

    def switch_module(self):
        self.name = self.dice.choice(["SigmaDenoise", "SigmaDenoise", "SigmaDenoise", "SNACDL", None])
        self.panel = self.host.select(self.name)

    def delete_empty_outputs(self):
        """Slicer logs errors when it saves an empty volume, or when its own views move on to one."""
        for node in [node for node in volumes() if not node.GetImageData()]:
            slicer.mrmlScene.RemoveNode(node)

    def delete(self):
        self.delete_empty_outputs()
        node = self.dice.choice(volumes())
        self.chosen = {name: None if patient == node.GetName() else patient for name, patient in self.chosen.items()}
        slicer.mrmlScene.RemoveNode(node)

    def output_selector(self):
        role = self.dice.choice(ROLES)
        selector = self.is_free() and getattr(self.panel.ui, f"{role}Selector")
        return role, selector if selector and selector.enabled else None

    def create_output(self):
        if selector := self.output_selector()[1]:
            selector.addNode()

    def choose_output(self):
        role, selector = self.output_selector()
        if selector:
            selector.setCurrentNode(self.dice.choice([None, *self.outputs(role)]))

    def set_a_control(self):
        if self.is_free():
            self.panel.ui.strengthSlider.value = self.dice.choice([0.5, 0.9, 1.0])
            self.panel.ui.orientationBox.currentIndex = self.dice.choice([0, 0, 1])

    def rename(self):
        if nodes := self.outputs():
            self.dice.choice(nodes).SetName(f"kept {len(self.history)}")

    def edit_or_move(self):
        self.dice.choice([edit, harden])(self.dice.choice(self.scans()))

    def toggle_live(self):
        if self.name:
            self.panel.ui.sideBySideBox.checked = self.dice.random() < 0.8

    def flip(self):
        if self.name:
            self.panel.ui.flipButton.click()

    def maximise(self):
        is_ours = layout_node().GetViewArrangement() > 100
        if is_ours and not layout_node().GetNumberOfMaximizedViewNodes():
            layout_node().AddMaximizedViewNode(slice_logic(self.dice.choice(VIEWS)).GetSliceNode())

    def change_layout(self):
        layout_node().RemoveAllMaximizedViewNodes()
        layout_node().SetViewArrangement(layout_node().SlicerLayoutOneUpRedSliceView)

    def place_lesion(self):
        if self.name and self.panel.evaluation.ui.placeButton.enabled:
            self.panel.evaluation.ui.placeButton.click()
            slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()
            self.panel.evaluation.controls["Lesions"].AddControlPoint(world(self.panel.controls["Input"], (32, 32, 0)))

    def reopen(self):
        self.delete_empty_outputs()
        self.host.save_scene(self.folder / "scene.mrb")
        slicer.mrmlScene.Clear()
        self.known.clear()
        self.host.load_scene(self.folder / "scene.mrb")

    def check(self):
        recent = self.history[-12:]
        assert not self.user.errors(), (self.user.errors(), recent)
        for node in self.scans():
            assert abs(tissue(node) - TISSUE_HU[node.GetName()]) < 50, recent
        for node in (node for node in self.outputs() if node.GetImageData()):
            scan = scan_behind(node)
            # Whatever a node has once held, it holds ever after for the same scan, or for one that is gone.
            assert not scan or self.known.setdefault(node, scan) is scan, recent
            if scan and node.GetAttribute("TaskDenoise.Role") == "denoised":
                assert abs(tissue(node) - tissue(scan)) < 50, recent
                assert not node.GetName().startswith(tuple(set(TISSUE_HU) - {scan.GetName()})), recent
        source = self.name and self.panel.ui.inputSelector.currentNode()
        if self.name:
            assert (source and source.GetName()) == self.chosen[self.name], recent
        if layout_node().GetViewArrangement() > 100:
            self.check_views(source, recent)

    def check_views(self, source, recent):
        by_label = {slice_logic(view).GetSliceNode().GetLayoutLabel(): shown(view) for view in VIEWS}
        given, result, residual = (by_label[label] for label in VIEWS)
        names = [node and node.GetName() for node in (given, result, residual)]
        assert not self.name or given is source, (self.name, names, recent)
        for node in filter(None, (result, residual)):
            assert node.GetNodeReference("TaskDenoise.Input") is given, (self.name, names, recent)
        if given and result and tissue(result) > -2000 and np.all(arrayFromVolume(result)[:, 32, 32]):
            self.results_seen += 1
            assert abs(tissue(result) - tissue(given)) < 50, recent
        for points in slicer.util.getNodesByClass("vtkMRMLMarkupsFiducialNode"):
            assert not (given and points.GetDisplayVisibility()) or scan_behind(points) is given, recent
