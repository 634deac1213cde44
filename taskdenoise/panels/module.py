"""What both Slicer modules are made of. It loads with Slicer, so everything heavy waits until a panel opens."""

import logging
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar
from unittest import SkipTest

import qt
import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

from taskdenoise.core.resources import shipped_file
from taskdenoise.scene import Node, layout, views
from taskdenoise.scene.layout_keeper import keep_layout

if TYPE_CHECKING:
    from taskdenoise.evaluation.results import Evaluation
    from taskdenoise.measurement.results import Measurement
    from taskdenoise.scene.evaluations import Subject

_VOLUME_FILES = ("nibabel", "pynrrd", "isal")


def describe(module: ScriptedLoadableModule, help_text: str, credit: str, sample: str, logic: type) -> None:
    def on_started() -> None:
        keep_layout()
        _register_sample(sample, icon, lambda _source: views.show_in_users_views(logic().load_sample()))

    parent, icon = module.parent, str(shipped_file("Resources", f"Icons/{module.moduleName}.png"))
    parent.title, parent.categories = module.moduleName, [translate("qSlicerAbstractCoreModule", "Filtering.Denoising")]
    parent.contributors = ["The TaskDenoise contributors"]
    parent.helpText = (
        help_text + " " + _("No data leaves this computer. It is research software, not a medical device.")
    )
    parent.acknowledgementText = credit + " " + _("The model card in the weights folder credits the training data.")
    parent.icon = qt.QIcon(icon)
    slicer.app.connect("startupCompleted()", on_started)


def _register_sample(name: str, thumbnail: str, load: Callable[[object], None]) -> None:
    """The samples are made on this computer, so they have a function in place of an address."""
    import SampleData

    SampleData.SampleDataLogic.registerCustomSampleDataSource(
        category="TaskDenoise",
        sampleName=name,
        uris=[],
        fileNames=[],
        customDownloader=load,
        thumbnailFileName=thumbnail,
    )


class PanelWidget(ScriptedLoadableModuleWidget):
    """Passes Slicer's hooks on to a panel."""

    panel_class: ClassVar[tuple[str, str]]
    logic_class: ClassVar[type]

    def setup(self) -> None:
        super().setup()
        from taskdenoise.panels import dependencies
        from taskdenoise.worker.client import shared_worker

        if not dependencies.missing():  # torch loads while the panel does
            shared_worker.warm_up()
        keep_layout()
        module, name = self.panel_class
        self.logic = self.logic_class()
        self.panel = getattr(import_module(module), name)(self.layout, self.logic)
        if self.parent.isEntered:  # after Reload
            self.panel.enter()

    def enter(self) -> None:
        self.panel.enter()

    def exit(self) -> None:
        self.panel.exit()

    def cleanup(self) -> None:
        self.panel.cleanup()


class PanelTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        from taskdenoise.panels import dependencies

        if missing := dependencies.missing():
            self.skipTest(f"This test needs {', '.join(missing)}. Press Install in the panel.")

    def runTest(self) -> None:
        """Reload and Test calls this, and would report a skipped test as an error."""
        try:
            super().runTest()
        except SkipTest as reason:
            logging.info("Skipped: %s", reason)


class DenoiseLogic(ScriptedLoadableModuleLogic):
    """The console methods that do not depend on the modality."""

    def show_side_by_side(self, volume: Node, denoised: Node, residual: Node, orientation: str = "Axial") -> None:
        """Show three linked views.

        Args:
            volume: The input.
            denoised: Its result.
            residual: Its residual.
            orientation: "Axial", "Coronal" or "Sagittal".
        """
        keep_layout().newcomer = None
        layout.open_views()
        views.show_volumes(volume, denoised, residual, orientation)

    def restore_layout(self) -> None:
        """Go back to the layout from before the three views."""
        layout.restore_layout()

    def set_lesion(self, markups: Node, point: int, **settings: Any) -> None:
        """Describe the lesion at one point.

        Args:
            markups: The points.
            point: The index of one.
            **settings: `kind` is "low-contrast", "calcification", "disc" or "sphere". `contrast` is in the image's
                units, and `diameter_mm` is that of a disc or sphere.
        """
        from taskdenoise.scene.lesions import set_lesion_settings

        set_lesion_settings(markups, point, **settings)

    def what_survives(self, volume_node: Node, position: tuple[float, ...] | None = None, **options: Any) -> Node:
        """Find the faintest lesion of each size that can be detected, before and after denoising.

        Args:
            volume_node: A scan that has not been denoised.
            position: A point in even tissue, in RAS millimetres. None finds one in the middle slice.
            **options: As for `evaluate`, `compare` among them.

        Returns:
            A table node, with a row for each method and size.
        """
        from taskdenoise.scene import evaluations

        return evaluations.what_survives(self._subject(volume_node, options), position)

    def add_sites(
        self,
        volume_node: Node,
        segments: Node,
        segment: str | int | None = None,
        count: int = 5,
        *,
        kinds: Sequence[dict[str, Any]] = ({},),
        seed: int = 0,
    ) -> Node:
        """Place lesions at random in a segment, for `evaluate`.

        Args:
            volume_node: The scan.
            segments: A segmentation or a label map.
            segment: The segment's name, or the label. None takes the only one.
            count: How many sites.
            kinds: Each site gets one lesion for each of these, which are the settings of `set_lesion`.
            seed: The same seed gives the same sites.

        Returns:
            A new markups node.
        """
        from taskdenoise.scene.segments import sites_in

        return sites_in(volume_node, segments, segment, count, kinds, seed)

    def write_trials(self, volume_node: Node, markups_node: Node, folder: Path | str, **options: Any) -> None:
        """Write scans with and without the lesions, for a denoiser that cannot be called.

        Args:
            volume_node: The scan.
            markups_node: The lesions.
            folder: A new or empty folder.
            **options: As for `evaluate`.
        """
        from taskdenoise.scene import evaluations, trials

        self.require(*_VOLUME_FILES)
        study, _basis = evaluations.lesion_study(self._subject(volume_node, options), markups_node)
        trials.write(volume_node, study, Path(folder))

    def score_trials(self, volume_node: Node, folder: Path | str, returned: Mapping[str, Path | str]) -> Node:
        """Score the scans of `write_trials` once they have been denoised.

        Args:
            volume_node: The scan that they were made from.
            folder: What `write_trials` wrote.
            returned: The folder of each tool's results, by the tool's name.

        Returns:
            A table node, with a row for each lesion and tool.
        """
        from taskdenoise.scene import trials

        self.require(*_VOLUME_FILES)
        return trials.score(volume_node, Path(folder), returned)

    def results(self, table: Node) -> "Evaluation":
        """Read a table's verdicts, dose curves and pictures, as `td.evaluate` returns them and `td.pool` takes them.

        Args:
            table: What `evaluate`, `what_survives` or `score_trials` returned.
        """
        from taskdenoise.scene.evaluations import results

        return results(table)

    def export_evaluation(self, table: Node, path: Path | str) -> None:
        """Write an evaluation to a file.

        Args:
            table: What `evaluate`, `what_survives` or `score_trials` returned.
            path: A .csv, .html, .png or .json file.
        """
        from taskdenoise.scene.evaluations import export

        if not str(path).lower().endswith((".csv", ".json")):
            self.require("matplotlib")
        export(table, path)

    def measure(self, images: Node | Sequence[Node], absent: Node | Sequence[Node] = (), **options: Any) -> Node:
        """Measure noise, resolution, detectability and error in volumes from any source, as `td.measure` does.

        Args:
            images: A volume or, for repeated scans, a list of them or a sequence.
            absent: Likewise, without the inserts.
            **options: `truth` and `reference` are volumes, and `mask` is a label map or a segmentation. `inserts` and
                `noise_at` are markups; `set_lesion` gives an insert its `diameter_mm` and `contrast`. Also
                `noise_size`, `slices`, `observer` and `lcd_ct`.

        Returns:
            A table node, with a row for each number.
        """
        from taskdenoise.scene import measurements

        groups = (list(each) if isinstance(each, list | tuple) else [each] for each in (images, absent or ()))
        return measurements.measure(measurements.Selection(next(groups), next(groups), **options))

    def measurement(self, table: Node) -> "Measurement":
        """Read a table as the `Measurement` of `td.measure`, which can be printed and saved.

        Args:
            table: What `measure` returned.
        """
        from taskdenoise.scene.measurements import stored_in

        return stored_in(table)

    def export_dicom(self, output: Node, folder: Path | str, source: Path | str | None = None) -> None:
        """Write a volume as a derived DICOM series.

        Args:
            output: A result or a residual: a volume, or the sequence of an MR series.
            folder: A new or empty folder.
            source: The input's DICOM folder, if it is not in Slicer's database.
        """
        from taskdenoise.scene.dicom_export import export_dicom

        export_dicom(output, Path(folder), Path(source) if source else None)

    def require(self, *packages: str) -> None:
        """Offer to install torch, and these, if they are missing."""
        from taskdenoise.panels import dependencies

        dependencies.ensure([*dependencies.DENOISING, *packages])

    @abstractmethod
    def _subject(self, node: Node, keywords: dict[str, Any]) -> "Subject":
        """Read a scan, and the keywords of `evaluate`."""
