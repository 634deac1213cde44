"""What the CT and MRI panels share: keeping the controls, the live preview and the views in step."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from typing import Any, ClassVar

import qt
import slicer
import vtk
from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin

from taskdenoise import __version__
from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError, explain
from taskdenoise.core.volume import Volume
from taskdenoise.denoisers.settings import LOOKS, Settings
from taskdenoise.panels import dependencies
from taskdenoise.panels.background import Background
from taskdenoise.panels.circumstances import Circumstances
from taskdenoise.panels.controls import Controls
from taskdenoise.panels.evaluation_widget import EvaluationWidget
from taskdenoise.panels.labels import load_ui, set_keys
from taskdenoise.panels.live_view import LiveView
from taskdenoise.panels.measure_widget import MeasureWidget
from taskdenoise.panels.outputs import Outputs
from taskdenoise.panels.region_readout import RegionReadout
from taskdenoise.panels.side_by_side import SideBySide
from taskdenoise.panels.status import show_status
from taskdenoise.scene import Node, choices, sequences, views
from taskdenoise.scene.freshness import Companions, weights_sha256
from taskdenoise.scene.layout_keeper import keep_layout
from taskdenoise.scene.outputs import ROLE
from taskdenoise.worker.client import shared_worker
from taskdenoise.worker.preview import Preview
from taskdenoise.worker.steps import WAIT

_DEVICES = {"Automatic": "auto", "CPU": "cpu", "GPU (CUDA)": "cuda"}
_SHARED_CONTROLS = {
    "Input": "inputSelector",
    "Denoised": "denoisedSelector",
    "Residual": "residualSelector",
    "Look": "lookBox",
    "Strength": "strengthSlider",
    "Device": "deviceBox",
    "SideBySide": "sideBySideBox",
    "AllFrames": "allFramesBox",
    "RegionMm": "regionBox",
}
_WATCH_MS = 100


class DenoisePanel(VTKObservationMixin, ABC):
    name: ClassVar[str]
    modality: ClassVar[str]
    own_controls: ClassVar[dict[str, str]]
    """The name of the widget for each parameter."""
    restarting_controls: ClassVar[tuple[str, ...]]
    """The parameters that need a new preview."""
    scan_controls: ClassVar[tuple[str, ...]]
    """The parameters that hold for one scan only."""

    def __init__(self, layout: Any, logic: Any) -> None:
        VTKObservationMixin.__init__(self)
        self.logic, self.ui = logic, load_ui(self.name, layout, sharedPart="TaskDenoiseShared")
        self.parameters: Node | None = None
        self.live: LiveView | None = None
        self.volume: Volume | None = None
        """The input's data, if it can be denoised."""
        self.is_entered = self._is_halted = self.is_installed = self._is_updating = False
        self._problem = self.message = ""
        self._input: Node | None = None
        self.noticed = Circumstances()
        self._applied_settings: Settings | None = None
        self._previewing, self._applying = Background(self._on_preview_end), Background(self._on_apply_end)
        set_keys(self.ui.deviceBox, list(_DEVICES))
        set_keys(self.ui.lookBox, LOOKS)
        self.list_models()
        widgets = {key: getattr(self.ui, name) for key, name in (_SHARED_CONTROLS | self.own_controls).items()}
        self.of_a_scan = ("Denoised", "Residual", "Region", "Lesions", "Segments", "Original", *self.scan_controls)
        self.controls = Controls(widgets | {"Region": None}, lambda: self.parameters, self.of_a_scan)
        self.outputs, self.region = Outputs(self), RegionReadout(self)
        self.views = SideBySide(self.ui, self.update)
        self.measure = MeasureWidget(self.ui.measureSection, self)
        self.evaluation = EvaluationWidget(self.ui.evaluationSection.layout(), self)
        self.ui.applyButton.connect("clicked()", self._on_apply)
        self.ui.installButton.connect("clicked()", self._on_install)
        self._watch = qt.QTimer()
        self._watch.connect("timeout()", self.catch_up)
        self._watch.connect("timeout()", self.measure.catch_up)
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.StartCloseEvent, self._on_scene_leaving)
        self.addObserver(scene, scene.StartImportEvent, self._on_scene_leaving)
        self.addObserver(scene, scene.NodeRemovedEvent, self._on_node_removed, priority=-10.0)
        self.addObserver(scene, scene.EndBatchProcessEvent, self._on_scene_ready, priority=-10.0)  # closed or loaded

    @abstractmethod
    def list_models(self) -> None: ...

    @abstractmethod
    def read_input(self, node: Node) -> Volume: ...

    @abstractmethod
    def preview_of(self, node: Node, volume: Volume) -> Preview: ...

    @abstractmethod
    def settings(self) -> Settings: ...

    @abstractmethod
    def data(self) -> Volume:
        """Return all that is denoised of the input, its phase included."""

    @abstractmethod
    def refresh_own(self, news: dict[str, Any], on_screen: tuple[Array, Array] | None) -> None:
        """Bring this panel's own labels up to date."""

    @property
    def device(self) -> str:
        return _DEVICES.get(self.controls["Device"], "auto")

    @property
    def companions(self) -> Companions:
        return {}

    @property
    def is_joint(self) -> bool:
        """Whether the input is a frame of a sequence whose frames are denoised together."""
        return False

    @property
    def noted(self) -> dict[str, object]:
        """What an output records only if the user gives it. None stands for not given."""
        return {}

    @property
    def in_place_of_residual(self) -> Node | None:
        return None

    @property
    def is_applying(self) -> bool:
        return self._applying.is_running

    @property
    def unit(self) -> str:
        return ""

    @property
    def contrast_scale(self) -> float:
        """What turns a lesion's default contrast into the units of the contrast box."""
        return 1.0

    @property
    def obstacle(self) -> str:
        """What keeps the input from being denoised, if anything."""
        if not self.is_installed:
            return _("Denoising needs packages that are not installed yet. Press Install packages.")
        return self._problem or ("" if self.volume else _("Choose an input volume, or load the sample."))

    def has_weights(self, hashes: Collection[str], version: str) -> bool:
        """Whether something was made with the chosen weights. An earlier release's count as the shipped ones."""
        settings = self.settings()
        return (version != __version__ and not settings.weights) or weights_sha256(settings) in hashes

    def enter(self) -> None:
        self.is_entered, self.is_installed = True, not dependencies.missing()
        if self.is_installed:
            shared_worker.warm_up()
        self._watch.start(_WATCH_MS)
        self._on_scene_ready()
        # Only a panel that the user has not touched offers the scan on screen.
        if self.parameters and not self.parameters.GetParameter("Format") and (node := self._volume_in_view()):
            self.controls["Input"] = node

    def exit(self) -> None:
        self.is_entered = False
        self._watch.stop()
        self.update()
        self.views.leave()

    def cleanup(self) -> None:
        self.removeObservers()
        self._watch.stop()
        self._stop()
        self.outputs.stop()
        self.evaluation.stop()
        self.evaluation.release()
        self.measure.stop()
        self.region.removeObservers()
        self.views.release()

    def say(self, message: str) -> None:
        self.message = message
        self.refresh()

    def take_input(self, node: Node) -> None:
        """Choose a volume that this panel has just loaded."""
        self.controls["Input"] = node
        views.show_in_users_views(node)

    def catch_up(self) -> None:
        """Notice what fires no event that can be relied on, such as edited voxels."""
        if not slicer.mrmlScene.IsBatchProcessing() and Circumstances.of(self) != self.noticed:
            self.update()

    def update(self, *_event: object) -> None:
        """Bring the preview and the controls in line with the scene."""
        if self._is_updating or slicer.mrmlScene.IsBatchProcessing():
            return
        self._is_updating = True
        try:
            self._notice_input()
            self.outputs.list_choices()
            self.controls.show()
            self._update_preview()
        except (InputError, OSError, MemoryError) as error:
            self._stop()
            self._is_halted, self.message = True, explain(error)
        finally:
            self._is_updating = False
        self._show()
        self.refresh()
        self.measure.update()
        self.evaluation.update()

    def refresh(self) -> None:
        is_current = bool(self.outputs.current())
        show_status(self, is_current)
        self.outputs.refresh(is_current)
        self.views.refresh()
        self.region.refresh()
        self.refresh_own(self.live.preview.news if self.live else {}, self.live.on_screen() if self.live else None)

    def _volume_in_view(self) -> Node | None:
        node = views.active_volume()
        try:
            return node if node and not node.GetAttribute(ROLE) and self.read_input(node) else None
        except InputError:
            return None

    def _notice_input(self) -> None:
        before, self.noticed, node = self.noticed, Circumstances.of(self), self.controls["Input"]
        has_new_job = (before.scan, before.options) != (self.noticed.scan, self.noticed.options)
        has_new_voxels = (before.scan, before.frame) != (self.noticed.scan, self.noticed.frame)
        if not (has_new_job or has_new_voxels):
            return
        self._input = node
        if has_new_job or not (self.live and self.live.preview.frames):
            self._stop_preview()
        if has_new_job:
            was_applying = self.is_applying
            self._applying.stop()
            self._is_halted, self.message = False, ""
            if was_applying and node:
                self.message = _("Stopped: the input was changed. Nothing was written.")
            elif was_applying:
                self.message = _("Stopped: the input was removed. Nothing was written.")
        if has_new_voxels:
            self.evaluation.stop(_("Stopped: the input was changed or removed."))
        self._problem, self.volume = "", None
        try:
            self.volume = node and self.read_input(node)
        except InputError as error:
            self._problem = explain(error)
        if node and self.volume:
            self.views.choose_plane(node, self.volume)

    def _update_preview(self) -> None:
        node, is_sequence = self.controls["Input"], sequences.is_sequence(self.outputs.source)
        is_wanted = bool(self.volume and self.controls["SideBySide"] and not self.noticed.other_scan)
        if self.is_entered:
            self.views.set_open(node if is_wanted else None)
        is_watched = self.is_entered and is_wanted and not (self._is_halted or self.noticed.is_playing)
        if self.obstacle:
            self._stop()
        elif is_sequence and (not self.is_joint if self.is_applying else self.outputs.current()):
            self._stop_preview()  # every frame has its result, or is getting it
        elif not (is_watched or self.is_applying):
            self._stop_preview()
        elif not self.live and self.volume:
            self.live = LiveView(node, self.preview_of(node, self.volume), self.settings())
            self._previewing.start(self._follow(self.live))
        if self.is_applying and self.settings() != self._applied_settings:
            self._applying.stop()
            self.message = _("Stopped: the settings were changed. Nothing was written.")
        if self.live:
            self.live.change(self.settings())
            self.live.is_lent = is_sequence and self.is_applying
            if self.is_joint and not self.is_applying:
                self.live.show_frame(sequences.frame_number(node))

    def _follow(self, live: LiveView) -> Iterator[object]:
        news: dict[str, Any] = {}
        while True:
            self.catch_up()
            if self.live is live and (live.poll() or news != live.preview.news):
                news = dict(live.preview.news)
                self._show()
                self.refresh()
            yield WAIT if live.preview.state.loaded.all() else None

    def _show(self) -> None:
        if not (self.is_entered or self.views.is_mine):
            return
        if self.volume and (node := self.controls["Input"]):
            previews = (
                [self.live.nodes.result, self.live.nodes.residual] if self.live and self.live.can_be_shown else []
            )
            result, residual = self.outputs.current() or previews or (None, None)
            self.views.show(node, result, self.in_place_of_residual or residual)
        elif self.is_entered:
            views.clear()

    def _stop(self) -> None:
        self._applying.stop()
        self._stop_preview()

    def _stop_preview(self) -> None:
        self._previewing.stop()
        live, self.live = self.live, None
        if live:
            live.close()

    def _halt(self, message: str) -> None:
        self._stop()
        self._is_halted, self.message = True, message
        self.update()

    def _on_parameters_changed(self, *_event: object) -> None:
        if not self._is_updating:
            self._is_halted, self.message, keep_layout().newcomer = False, "", None
            self.update()

    def _on_apply(self) -> None:
        if self.is_applying:
            self._halt(_("Cancelled. Nothing was written."))
            return
        self.update()
        if not self.obstacle:
            self._applied_settings = self.settings()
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
            self.say(explain(error))
        else:
            self.message = ""
            self.enter()

    @vtk.calldata_type(vtk.VTK_OBJECT)  # type: ignore[untyped-decorator]
    def _on_node_removed(self, _scene: Node, _event: str, node: Node) -> None:
        """The parameter node itself reports the loss of the input."""
        if self.parameters and node is not self._input and not node.GetHideFromEditors():
            self.update()

    def _on_scene_leaving(self, *_event: object) -> None:
        """Let go of the scene until it is ready again. One that is being loaded may replace every setting."""
        stopped = (
            _("Stopped: the scene was closed.") if slicer.mrmlScene.IsClosing() else _("Stopped: a scene was loaded.")
        )
        was_applying = self.is_applying
        self._stop()
        self.evaluation.stop(stopped)
        self.measure.stop()
        self.views.release()
        self.removeObservers(self._on_parameters_changed)
        self.parameters, self.volume, self._input, self._problem = None, None, None, ""
        self.noticed = Circumstances.of(self)
        self.message = stopped + " " + _("Nothing was written.") if was_applying else ""

    def _on_scene_ready(self, *_event: object) -> None:
        if not (self.is_entered or self.parameters):
            return
        self.removeObservers(self._on_parameters_changed)
        self.parameters, self._is_halted = self.logic.getParameterNode(), False
        try:
            choices.upgrade(self.parameters, self.of_a_scan)
        except InputError as error:
            self.parameters, self.message = None, explain(error)
        else:
            self.addObserver(self.parameters, vtk.vtkCommand.ModifiedEvent, self._on_parameters_changed)
        self.update()
