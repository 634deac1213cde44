"""A panel's finished outputs: making them, knowing when they are out of date, and exporting them."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import qt
import slicer
from slicer.i18n import tr as _

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.provenance import Provenance
from taskdenoise.panels.background import Background
from taskdenoise.panels.labels import set_available, set_note
from taskdenoise.scene import Node, sequences
from taskdenoise.scene.coil_data import coil_count
from taskdenoise.scene.dicom_export import export_arguments
from taskdenoise.scene.digests import digest_in_steps
from taskdenoise.scene.freshness import are_current, volumes_read
from taskdenoise.scene.outputs import (
    ROLE,
    ROLES,
    check_outputs,
    find_output,
    has_noted,
    holds_another_scan,
    noting,
    store_outputs,
)
from taskdenoise.scene.series import as_diffusion
from taskdenoise.worker.calls import call

if TYPE_CHECKING:
    from taskdenoise.panels.denoise_panel import DenoisePanel

_VOLUME = "vtkMRMLScalarVolumeNode"
_KEYS = ("Denoised", "Residual")


class Outputs:
    def __init__(self, panel: "DenoisePanel") -> None:
        self._panel, self._controls, self._ui = panel, panel.controls, panel.ui
        self._exporting = Background(lambda failure: self._say(failure or _("Exported the result as DICOM.")))
        self._said = ""
        self.share_of_frames: float | None = None
        """How far Apply has come, if it is working through a sequence."""
        for role in ROLES:  # only our own outputs are offered, so that no scan can be overwritten
            getattr(self._ui, f"{role}Selector").addAttribute(_VOLUME, ROLE, role)
        self._ui.dicomButton.connect("clicked()", self._on_export)

    @property
    def source(self) -> Node | None:
        """What Apply denoises: the input, or the sequence that it is a frame of."""
        node = self._controls["Input"]
        return (self._controls["AllFrames"] and sequences.sequence_behind(node)) or node

    def list_choices(self) -> None:
        others = [node for node in slicer.util.getNodesByClass(_VOLUME) if holds_another_scan(node, self.source)]
        for key in _KEYS:
            self._controls.unlist(key, others)

    def current(self) -> list[Node]:
        """Return the volumes that show the input's finished outputs, if the controls still describe them."""
        panel, source = self._panel, self.source
        if not (panel.volume and source):
            return []
        kind = sequences.SEQUENCE if sequences.is_sequence(source) else _VOLUME
        nodes: list[Node] = [
            node or find_output(source, role, kind) for node, role in zip(self._chosen(), ROLES, strict=True)
        ]
        if not all(nodes):
            return []
        try:
            if not (all(map(self._has_settings, nodes)) and are_current(nodes[0], nodes[1], source, panel.companions)):
                return []
        except InputError:
            return []
        shown = [sequences.proxy_of(node) for node in nodes] if kind == sequences.SEQUENCE else nodes
        return shown if all(shown) else []

    def refresh(self, is_current: bool) -> None:
        ui, sequence = self._ui, sequences.sequence_behind(self._controls["Input"])
        is_sequence = sequences.is_sequence(self.source)
        set_note(ui.exportLabel, self._said if self._said == self._panel.message else "")
        ui.allFramesBox.visible = bool(sequence)
        ui.allFramesBox.text = _("All {count} frames").format(count=sequence.GetNumberOfDataNodes()) if sequence else ""
        ui.denoisedSelector.enabled = ui.residualSelector.enabled = bool(self.source) and not is_sequence
        missing = "" if is_current else _("Press Apply first.")
        if is_sequence and self._panel.modality == "CT":
            missing = _("A CT series holds one frame. Turn off All frames, and press Apply.")
        set_available(ui.dicomButton, _("Write the result as a new series of the input's study."), missing)

    def apply(self) -> Iterator[object]:
        panel, source = self._panel, self.source
        check_outputs(source, self._chosen())
        made: list[tuple[Array, Array]] = []
        yield from digest_in_steps(volumes_read(source, panel.companions))
        if sequences.is_sequence(source):
            provenance, window = (yield from self._each_frame(source, made)), None
        else:
            live = panel.live
            assert live
            yield from live.preview.collect(made)
            provenance, window = live.preview.provenance, live.residual_window
        panel.catch_up()  # this stops us if the input has changed since the last look
        if panel.is_applying:
            provenance = noting(provenance, panel.noted)
            stored = store_outputs(source, made, provenance, self._chosen(), window, companions=panel.companions)
            as_diffusion(stored[0], ROLES[0])

    def stop(self) -> None:
        self._exporting.stop()

    def _chosen(self) -> tuple[Node | None, Node | None]:
        source = self.source
        chosen = [None if sequences.is_sequence(source) else self._controls[key] for key in _KEYS]
        result, residual = (None if node and holds_another_scan(node, source) else node for node in chosen)
        return result, residual

    def _has_settings(self, node: Node) -> bool:
        if not node.GetAttribute("TaskDenoise.Model"):
            return False
        made = Provenance.from_fields({name: node.GetAttribute(name) for name in node.GetAttributeNames()})[0]
        wanted = self._panel.settings().provenance("", has_coils=coil_count(self._controls["Input"]) > 1)
        return (
            made.model == wanted.model
            and has_noted(node, self._panel.noted)
            and all(made.settings.get(key, str(value)) == str(value) for key, value in wanted.settings.items())
            and self._panel.has_weights([made.weights_sha256], node.GetAttribute("TaskDenoise.Version"))
        )

    def _each_frame(self, sequence: Node, made: list[tuple[Array, Array]]) -> Generator[object, None, Provenance]:
        panel, frames, records = self._panel, sequences.frames_of(sequence), []
        try:
            for number, frame in enumerate(frames):
                self.share_of_frames = len(made) / len(frames)
                panel.refresh()
                with ExitStack() as stack:
                    if panel.live:  # it holds all the frames, and may have done the heavy work already
                        (preview := panel.live.preview).show_frame(number)
                    else:
                        preview = stack.enter_context(closing(panel.preview_of(frame, panel.read_input(frame))))
                        preview.change(panel.settings())
                    yield from preview.collect(made)
                    records.append(preview.provenance)
        finally:
            self.share_of_frames = None
        return Provenance.of_frames(records)

    def _say(self, message: str) -> None:
        """On a small screen the panel's status has scrolled away by now."""
        self._said = message
        self._panel.say(message)

    def _on_export(self) -> None:
        if chosen := qt.QFileDialog.getExistingDirectory(self._ui.dicomButton, _("Export into a new folder inside")):
            self._panel.catch_up()
            self._exporting.start(self._export(Path(chosen, f"TaskDenoise {datetime.now():%Y-%m-%d %H%M%S}")))
            self._say(_("Exporting..."))

    def _export(self, folder: Path) -> Iterator[object]:
        if not (current := self.current()):
            raise InputError(_("Nothing was exported, because the result is out of date. Press Apply first."))
        voxels, arguments = export_arguments(sequences.sequence_behind(current[0]) or current[0], folder)
        yield from call("export_dicom", arguments, lambda _message: None, {"voxels": voxels})
