"""A panel's finished outputs: making them, knowing when they are out of date, and exporting them."""

from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import qt

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.panels.background import Background
from taskdenoise.panels.controls import set_available
from taskdenoise.scene import Node, sequences
from taskdenoise.scene.dicom_export import export_arguments
from taskdenoise.scene.outputs import ROLE, ROLES, check_outputs, find_output, is_made_from, store_outputs
from taskdenoise.worker.calls import call
from taskdenoise.worker.steps import WAIT

if TYPE_CHECKING:
    from taskdenoise.panels.denoise_panel import DenoisePanel


class Outputs:
    def __init__(self, panel: "DenoisePanel") -> None:
        self._panel, self._controls, self._ui = panel, panel.controls, panel.ui
        self._exporting = Background(lambda failure: panel.say(failure or "Exported the result as DICOM."))
        self._last_source: Node | None = None
        self.share_of_frames: float | None = None
        """How far Apply has come, if it is working through a sequence."""
        for role in ROLES:  # only our own outputs are offered, so that no scan can be overwritten
            getattr(self._ui, f"{role}Selector").addAttribute("vtkMRMLScalarVolumeNode", ROLE, role)
        self._ui.dicomButton.connect("clicked()", self._on_export)

    @property
    def source(self) -> Node | None:
        """What Apply denoises: the input, or the sequence that it is a frame of."""
        node = self._controls["Input"]
        return (self._controls["AllFrames"] and sequences.sequence_behind(node)) or node

    def follow_input(self) -> None:
        """The outputs chosen for one input are not those of the next."""
        before, self._last_source = self._last_source, self.source
        if before and self.source is not before:
            self._controls["Denoised"] = self._controls["Residual"] = None

    def current(self) -> list[Node]:
        """Return the volumes that show the input's finished outputs, if the controls still describe them."""
        panel, source = self._panel, self.source
        if not panel.volume:
            return []
        kind = sequences.SEQUENCE if sequences.is_sequence(source) else "vtkMRMLScalarVolumeNode"
        nodes: list[Node] = [
            node or find_output(source, role, kind) for node, role in zip(self._chosen(), ROLES, strict=True)
        ]
        known = panel.live.preview.news.get("weights_sha256") if panel.live else None
        try:
            if not all(node and is_made_from(node, source, panel.phase) for node in nodes):
                return []
            wanted = panel.provenance(known or nodes[0].GetAttribute("TaskDenoise.WeightsSha256")).fields(ROLES[0])
        except InputError:
            return []
        del wanted["TaskDenoise.Version"]
        shown = [sequences.proxy_of(node) for node in nodes] if kind == sequences.SEQUENCE else nodes
        return shown if all(shown) and all(nodes[0].GetAttribute(key) == wanted[key] for key in wanted) else []

    def refresh(self) -> None:
        sequence, is_sequence = sequences.sequence_behind(self._controls["Input"]), sequences.is_sequence(self.source)
        self._ui.allFramesBox.visible = bool(sequence)
        self._ui.allFramesBox.text = f"All {sequence.GetNumberOfDataNodes()} frames" if sequence else ""
        self._ui.denoisedSelector.enabled = self._ui.residualSelector.enabled = not is_sequence
        missing = "" if self.current() else "Press Apply first."
        missing = "A series holds one frame. Turn off All frames, and press Apply." if is_sequence else missing
        set_available(self._ui.dicomButton, "Write the result as a new series of the input's study.", missing)

    def apply(self) -> Iterator[object]:
        panel, source = self._panel, self.source
        assert panel.live
        check_outputs(source, self._chosen())
        made: list[tuple[Array, Array]] = []
        yield from self._each_frame(source, made) if sequences.is_sequence(source) else panel.live.preview.collect(made)
        panel.update()  # the input may have changed since the last look
        yield WAIT
        provenance = panel.live.preview.provenance
        store_outputs(source, made, provenance, self._chosen(), panel.live.residual_window, phase=panel.phase)

    def stop(self) -> None:
        self._exporting.stop()

    def _chosen(self) -> tuple[Node | None, Node | None]:
        if sequences.is_sequence(self.source):
            return None, None
        return self._controls["Denoised"], self._controls["Residual"]

    def _each_frame(self, sequence: Node, made: list[tuple[Array, Array]]) -> Iterator[object]:
        panel, frames = self._panel, sequences.frames_of(sequence)
        try:
            for frame in frames:
                self.share_of_frames = len(made) / len(frames)
                panel.refresh()
                with closing(panel.preview_of(frame, panel.read_input(frame))) as preview:
                    preview.change(panel.settings())
                    yield from preview.collect(made)
            assert panel.live
            while not panel.live.preview.is_complete:
                yield WAIT
        finally:
            self.share_of_frames = None

    def _on_export(self) -> None:
        if chosen := qt.QFileDialog.getExistingDirectory(self._ui.dicomButton, "Export into a new folder inside"):
            self._exporting.start(self._export(Path(chosen, f"TaskDenoise {datetime.now():%Y-%m-%d %H%M%S}")))
            self._panel.say("Exporting...")

    def _export(self, folder: Path) -> Iterator[object]:
        voxels, arguments = export_arguments(self.current()[0], folder)
        yield from call("export_dicom", arguments, lambda _message: None, {"voxels": voxels})
