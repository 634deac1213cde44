"""What the CT and MRI panels share: keeping the controls, the live preview and the views in step."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import slicer
import vtk
from slicer.util import VTKObservationMixin

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError, explain
from taskdenoise.core.provenance import Provenance
from taskdenoise.core.volume import Volume
from taskdenoise.denoisers.settings import Settings
from taskdenoise.panels import dependencies
from taskdenoise.panels.background import Background
from taskdenoise.panels.controls import Controls, load_ui, set_available
from taskdenoise.panels.evaluation_widget import EvaluationWidget
from taskdenoise.panels.live_view import LiveView
from taskdenoise.panels.outputs import Outputs
from taskdenoise.panels.side_by_side import SideBySide
from taskdenoise.scene import Node
from taskdenoise.scene.outputs import ROLE
from taskdenoise.scene.volumes import fingerprint
from taskdenoise.worker.client import shared_worker
from taskdenoise.worker.preview import Preview
from taskdenoise.worker.steps import WAIT

_DEVICES = {"Automatic": "auto", "CPU": "cpu", "GPU (CUDA)": "cuda"}


class DenoisePanel(VTKObservationMixin, ABC):
    name: ClassVar[str]
    modality: ClassVar[str]
    own_controls: ClassVar[dict[str, str]]
    """The name of the widget for each parameter."""
    restarting_controls: ClassVar[tuple[str, ...]]
    """The parameters that need a new preview."""

    def __init__(self, layout: Any, logic: Any) -> None:
        VTKObservationMixin.__init__(self)
        self.logic, self.ui = logic, load_ui(self.name, layout)
        self.parameters: Node | None = None
        self.live: LiveView | None = None
        self.volume: Volume | None = None
        """The input's data, if it can be denoised."""
        self.is_entered = self._is_halted = self._is_installed = self._is_updating = False
        self._problem = self.message = ""
        self._identity: tuple[object, ...] = ()
        self._previewing, self._applying = Background(self._on_preview_end), Background(self._on_apply_end)
        shared = {"Input": "inputSelector", "Denoised": "denoisedSelector", "Residual": "residualSelector"}
        shared |= {"Strength": "strengthSlider", "Device": "deviceBox", "SideBySide": "sideBySideBox"}
        shared |= {"AllFrames": "allFramesBox"}
        widgets = {key: getattr(self.ui, name) for key, name in (shared | self.own_controls).items()}
        self.controls = Controls(widgets, lambda: self.parameters)
        self.outputs = Outputs(self)
        self.views = SideBySide(self.ui.orientationBox, self._show)
        self.evaluation = EvaluationWidget(self.ui.evaluationSection.layout(), self)
        self.ui.applyButton.connect("clicked()", self._on_apply)
        self.ui.installButton.connect("clicked()", self._on_install)
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.StartCloseEvent, self._on_scene_closing)
        self.addObserver(scene, scene.EndBatchProcessEvent, self._on_scene_ready, priority=-10.0)  # closed or loaded

    @abstractmethod
    def read_input(self, node: Node) -> Volume: ...

    @abstractmethod
    def preview_of(self, node: Node, volume: Volume) -> Preview: ...

    @abstractmethod
    def settings(self) -> Settings: ...

    @abstractmethod
    def provenance(self, weights_sha256: str) -> Provenance: ...

    @abstractmethod
    def evaluation_inputs(self) -> tuple[Volume, dict[str, Any]]:
        """Return the data to evaluate on, and this panel's part of the `EvaluationOptions`."""

    @abstractmethod
    def refresh_own(self, news: dict[str, Any], on_screen: tuple[Array, Array] | None) -> None:
        """Bring this panel's own labels up to date."""

    @property
    def device(self) -> str:
        return _DEVICES.get(self.controls["Device"], "auto")

    @property
    def phase(self) -> Node | None:
        """The phase volume that is denoised with the input, if any."""
        return None

    @property
    def obstacle(self) -> str:
        """What keeps the input from being denoised, if anything."""
        if not self._is_installed:
            return "PyTorch is not installed yet. Press Install."
        return self._problem or ("" if self.volume else "Choose an input volume, or load the sample.")

    def enter(self) -> None:
        self.is_entered, self._is_installed = True, not dependencies.missing()
        if self._is_installed:
            shared_worker.warm_up()
        self._on_scene_ready()
        if not self.controls["Input"]:
            self.controls["Input"] = self._volume_in_view()

    def exit(self) -> None:
        self.is_entered = False
        self.update()
        self.views.leave()

    def cleanup(self) -> None:
        self.removeObservers()
        self._stop()
        self.outputs.stop()
        self.evaluation.stop()
        self.evaluation.editor.removeObservers()
        self.views.release()

    def say(self, message: str) -> None:
        self.message = message
        self.refresh()

    def update(self, *_: object) -> None:
        """Bring the preview and the controls in line with the parameter node."""
        if self._is_updating or slicer.mrmlScene.IsBatchProcessing():
            return
        self._is_updating = True
        try:
            self.outputs.follow_input()
            self._notice_input()
            self.controls.show()
            self._update_preview()
        except (InputError, OSError, MemoryError) as error:
            self._stop()
            self._is_halted, self.message = True, explain(error)
        finally:
            self._is_updating = False
        self._show()
        self.refresh()
        self.evaluation.update()

    def refresh(self) -> None:
        ui, applying = self.ui, self._applying.is_running
        ui.installButton.visible = not self._is_installed
        ui.applyButton.text = "Cancel" if applying else "Apply"
        purpose = "Stop; nothing is written." if applying else "Denoise the whole volume into the result and residual."
        set_available(ui.applyButton, purpose, self.obstacle)
        self.outputs.refresh()
        for section in (ui.inputSection, ui.settingsSection, ui.outputSection, ui.advancedSection, ui.allFramesBox):
            section.enabled = not applying
        ui.progressBar.value = round(100 * self._share_done())
        ui.statusLabel.text = self.message or self.obstacle or self._status()
        news = self.live.preview.news if self.live else {}
        ui.deviceLabel.text = news.get("device", "Chosen when denoising starts.")
        self.refresh_own(news, self.live.on_screen() if self.live else None)

    def _share_done(self) -> float:
        if self.outputs.share_of_frames is not None:
            return self.outputs.share_of_frames
        if self.outputs.current() and not self._applying.is_running:
            return 1.0
        return float(self.live.preview.finished.mean()) if self.live else 0.0

    def _status(self) -> str:
        if self._applying.is_running:
            return "Denoising the whole volume..."
        if self.outputs.current():
            return "The result and the residual are in the scene."
        if self.live and "device" not in self.live.preview.news:
            return "Starting PyTorch..."
        if self.live and "GPU failed" in self.live.preview.news["device"]:
            return f"Going on with the {self.live.preview.news['device']}"
        return "This is a preview. Press Apply to keep it." if self.live else ""

    def _volume_in_view(self) -> Node | None:
        node = slicer.mrmlScene.GetNodeByID(slicer.app.applicationLogic().GetSelectionNode().GetActiveVolumeID() or "")
        try:
            return node if node and not node.GetAttribute(ROLE) and self.read_input(node) else None
        except InputError:
            return None

    def _identity_now(self) -> tuple[object, ...]:
        values = (self.controls[key] for key in ("Input", "Device", *self.restarting_controls))
        return tuple(fingerprint(value) if hasattr(value, "GetImageData") else value for value in values)

    def _notice_input(self) -> None:
        if (now := self._identity_now()) == self._identity:
            return
        before, self._identity, node = self._identity[:1], now, self.controls["Input"]
        was_applying = self._applying.is_running
        self._stop()
        self._is_halted, self.message, self._problem, self.volume = False, "", "", None
        if before != now[:1]:
            self.evaluation.stop("Stopped: the input was changed or removed.")
        if was_applying:
            self.message = f"Stopped: the input was {'changed' if node else 'removed'}. Nothing was written."
        try:
            self.volume = node and self.read_input(node)
        except InputError as error:
            self._problem = explain(error)
        if node and self.volume:
            self.views.choose_plane(node, self.volume)

    def _update_preview(self) -> None:
        node = self.controls["Input"]
        if self.is_entered:
            self.views.set_open(bool(self.volume and self.controls["SideBySide"]), node)
        watched = self.is_entered and self.controls["SideBySide"] and not self._is_halted
        if self.obstacle or not (watched or self._applying.is_running):
            self._stop()
        elif not self.live and self.volume:
            self.live = LiveView(node, self.preview_of(node, self.volume), self.settings())
            self._previewing.start(self._follow(self.live))
        elif self.live and self.settings() != self.live.preview.settings:
            if self._applying.is_running:
                self._applying.stop()
                self.message = "Stopped: the settings were changed. Nothing was written."
            self.live.change(self.settings())

    def _follow(self, live: LiveView) -> Iterator[object]:
        news: dict[str, Any] = {}
        while True:
            if self._identity_now() != self._identity:  # editing voxels fires no event that can be relied on
                self.update()
            elif live.poll() or news != live.preview.news:
                news = dict(live.preview.news)
                self._show()
                self.refresh()
            yield WAIT if live.preview.state.loaded.all() else None

    def _show(self) -> None:
        if self.volume and (node := self.controls["Input"]) and (self.is_entered or self.views.is_mine):
            previews = (
                [self.live.nodes.result, self.live.nodes.residual] if self.live and self.live.can_be_shown else []
            )
            self.views.show(node, *(self.outputs.current() or previews or (None, None)))

    def _stop(self) -> None:
        self._applying.stop()
        self._previewing.stop()
        live, self.live = self.live, None
        if live:
            live.close()

    def _halt(self, message: str) -> None:
        self._stop()
        self._is_halted, self.message = True, message
        self.update()

    def _on_parameters_changed(self, *_: object) -> None:
        if not self._is_updating:
            self._is_halted, self.message = False, ""
            self.update()

    def _on_apply(self) -> None:
        if self._applying.is_running:
            self._halt("Cancelled. Nothing was written.")
        else:
            self.update()
            self._applying.start(self.outputs.apply())
            self._on_parameters_changed()

    def _on_apply_end(self, failure: str) -> None:
        self.message = failure
        self.update()

    def _on_preview_end(self, failure: str) -> None:
        self._halt(failure)

    def _on_install(self) -> None:
        try:
            dependencies.ensure()
        except InputError as error:
            self.say(str(error))
        else:
            self.message = ""
            self.enter()

    def _on_scene_closing(self, *_: object) -> None:
        was_applying = self._applying.is_running
        self._stop()
        self.evaluation.stop("Stopped: the scene was closed.")
        self.views.release()
        self.removeObservers(self._on_parameters_changed)
        self.parameters, self.volume, self._problem = None, None, ""
        self._identity = self._identity_now()
        self.message = "Stopped: the scene was closed. Nothing was written." if was_applying else ""

    def _on_scene_ready(self, *_: object) -> None:
        if self.is_entered:
            self.removeObservers(self._on_parameters_changed)
            self.parameters, self._is_halted = self.logic.getParameterNode(), False
            self.addObserver(self.parameters, vtk.vtkCommand.ModifiedEvent, self._on_parameters_changed)
            self.update()
