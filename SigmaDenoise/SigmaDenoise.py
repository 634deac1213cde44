"""The SigmaDenoise module of 3D Slicer: low-dose CT denoising with a live sigma slider."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

# The core lies beside this file once installed, and one folder up in a checkout.
_ROOT = next(str(folder) for folder in Path(__file__).resolve().parents[:2] if (folder / "taskdenoise").is_dir())
if _ROOT not in sys.path:
    sys.path.insert(0, _ROOT)

from taskdenoise.denoisers.settings import CtSettings  # noqa: E402
from taskdenoise.panels.module import DenoiseLogic, PanelTest, PanelWidget, describe  # noqa: E402
from taskdenoise.scene import Node  # noqa: E402

if TYPE_CHECKING:
    from taskdenoise.core.arrays import Progress
    from taskdenoise.scene.evaluations import Subject


class SigmaDenoise(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        describe(
            self,
            _(
                "Removes noise from low-dose CT. Choose a scan, drag Sigma to trade sharpness for less noise, and "
                "check in the third view that only noise was removed. Apply keeps the result."
            ),
            _('It builds on "A CT Denoising Neural Network with Image Properties Parameterization and Control".'),
            "Low-dose head",
            SigmaDenoiseLogic,
        )


class SigmaDenoiseLogic(DenoiseLogic):
    def denoise(
        self,
        volume_node: Node,
        sigma: float = 0.0,
        strength: float = 1.0,
        model: str = "fast",
        *,
        look: str = "natural",
        denoised: Node | None = None,
        residual: Node | None = None,
        assume_hu: bool = False,
        not_hu: bool = False,
        air: float | None = None,
        water: float | None = None,
        slice_thickness_mm: float | None = None,
        weights: Path | str | None = None,
        device: str = "auto",
        progress: "Progress | None" = None,
    ) -> tuple[Node, Node]:
        """Denoise a CT volume.

        Args:
            volume_node: A scalar volume, or a sequence of them.
            sigma: As for `td.denoise_ct`.
            strength: As for `td.denoise_ct`.
            model: As for `td.denoise_ct`.
            look: As for `td.denoise_ct`.
            denoised: The node for the result. By default, a second call reuses the first one's, unless you renamed it.
            residual: Likewise, the node for input minus result.
            assume_hu: As for `td.denoise_ct`.
            not_hu: As for `td.denoise_ct`.
            air: As for `td.denoise_ct`.
            water: As for `td.denoise_ct`.
            slice_thickness_mm: As for `td.denoise_ct`.
            weights: As for `td.denoise_ct`.
            device: As for `td.denoise_ct`.
            progress: As for `td.denoise_ct`.

        Returns:
            The result and the residual, as volumes or as sequences.
        """
        from taskdenoise.scene import ct

        settings = CtSettings(
            sigma=sigma,
            strength=strength,
            model=model,
            look=look,
            assume_hu=assume_hu,
            not_hu=not_hu,
            air=air,
            water=water,
            slice_thickness_mm=slice_thickness_mm,
            weights=weights,
            device=device,
        )
        self.require()
        return ct.denoise(volume_node, settings, (denoised, residual), progress)

    def evaluate(self, volume_node: Node, markups_node: Node, **options: Any) -> Node:
        """Measure d' against sigma for a simulated lesion at each point.

        Args:
            volume_node: A CT volume.
            markups_node: The points.
            **options: `kind`, `contrast` and `diameter_mm` set every lesion, as `set_lesion` does for one.
                `observer` is "npw", "npwe" or "cho". `realisations` is the number of scored images of each class,
                from 24 to 2,000, and `seed` fixes their noise.
                `sigmas` lists the sigmas to try. `photons` and `filter_name` simulate a `td.Dose` instead of the
                scan's own noise. `redcnn=False` drops that slow control. `compare`, `doses` and `assume_original` are
                as for `td.evaluate`. The settings of `denoise`, such as `look`, choose what is evaluated.

        Returns:
            A table node, with a row for each lesion, method and sigma.
        """
        from taskdenoise.scene import evaluations

        return evaluations.evaluate(self._subject(volume_node, options), markups_node)

    def mark_unstable(
        self, volume_node: Node, position: tuple[float, ...], *, assume_hu: bool = False, device: str = "auto"
    ) -> Node:
        """Mark the faint spots of one slice that noise may have made.

        Args:
            volume_node: A CT volume.
            position: A point in the slice, in RAS millimetres.
            assume_hu: As for `td.denoise_ct`.
            device: As for `td.denoise_ct`.

        Returns:
            A label map.
        """
        from taskdenoise.scene import ct

        self.require()
        return ct.mark_unstable(volume_node, position, CtSettings(assume_hu=assume_hu, device=device))

    def load_sample(self) -> Node:
        """Add a real head CT slice with a simulated low dose. Nothing is downloaded."""
        from taskdenoise.scene import ct

        return ct.load_sample()

    def _subject(self, node: Node, keywords: dict[str, Any]) -> "Subject":
        from taskdenoise.scene.evaluations import Subject
        from taskdenoise.scene.volumes import volume_of

        self.require()
        return Subject.of(node, {}, volume_of(node), "CT", **keywords)


class SigmaDenoiseWidget(PanelWidget):
    panel_class = ("taskdenoise.panels.ct_panel", "CtPanel")
    logic_class = SigmaDenoiseLogic


class SigmaDenoiseTest(PanelTest):
    def test_denoising_brings_the_sample_closer_to_the_truth(self) -> None:
        from taskdenoise.io.samples import head
        from taskdenoise.panels.self_test import check_denoising

        logic = SigmaDenoiseLogic()
        check_denoising(self, logic, logic.load_sample(), head().voxels)
