"""What both Slicer modules are made of. It loads with Slicer, so everything heavy waits until a panel opens."""

import logging
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar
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

    def export_evaluation(self, table: Node, path: Path | str) -> None:
        """Write an evaluation to a file.

        Args:
            table: What `evaluate` returned.
            path: A .csv, .html or .png file.
        """
        from taskdenoise.scene.evaluations import export

        if not str(path).lower().endswith(".csv"):
            self.require("matplotlib")
        export(table, path)

    def export_dicom(self, output: Node, folder: Path | str, source: Path | str | None = None) -> None:
        """Write a volume as a derived DICOM series.

        Args:
            output: A result or a residual.
            folder: A new or empty folder.
            source: The input's DICOM folder, if it is not in Slicer's database.
        """
        from taskdenoise.scene.dicom_export import export_dicom

        export_dicom(output, Path(folder), Path(source) if source else None)

    def require(self, *packages: str) -> None:
        """Offer to install torch, and these, if they are missing."""
        from taskdenoise.panels import dependencies

        dependencies.ensure([*dependencies.DENOISING, *packages])
