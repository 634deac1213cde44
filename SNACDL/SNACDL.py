"""The SNACDL module of 3D Slicer: self-supervised denoising of low-field MRI."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

# The core lies beside this file once installed, and one folder up in a checkout.
_ROOT = next(str(folder) for folder in Path(__file__).resolve().parents[:2] if (folder / "taskdenoise").is_dir())
if _ROOT not in sys.path:
    sys.path.insert(0, _ROOT)

from taskdenoise.denoisers.settings import MriSettings  # noqa: E402
from taskdenoise.panels.module import DenoiseLogic, PanelTest, PanelWidget, describe  # noqa: E402
from taskdenoise.scene import Node  # noqa: E402

if TYPE_CHECKING:
    from taskdenoise.core.arrays import Progress
    from taskdenoise.scene.evaluations import Subject


class SNACDL(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        describe(
            self,
            _(
                "Removes noise from low-field MRI, given as magnitude images, magnitude and phase, or raw coil data. "
                "Check in the third view that only noise was removed. Apply keeps the result."
            ),
            _(
                'It builds on the abstract "SNAC-DL: Self-Supervised Network for Adaptive Convolutional Dictionary '
                'Learning of MRI Denoising".'
            ),
            "Low-field abdomen",
            SNACDLLogic,
        )


class SNACDLLogic(DenoiseLogic):
    def denoise(
        self,
        volume_node: Node,
        whiten: bool = True,
        strength: float = 1.0,
        *,
        look: str = "natural",
        joint: bool = True,
        phase: Node | None = None,
        noise_level: float | None = None,
        noise_factor: float = 1.0,
        noise_map: Node | None = None,
        noise_scan: Node | None = None,
        noise_mask: Node | None = None,
        noise_floor: float | None = None,
        model: str | None = None,
        denoised: Node | None = None,
        residual: Node | None = None,
        device: str = "auto",
        progress: "Progress | None" = None,
    ) -> tuple[Node, Node]:
        """Denoise an MR volume. The result is a magnitude.

        Args:
            volume_node: A magnitude, complex or diffusion-weighted volume, one from `load_raw`, or a sequence.
            whiten: Whether to decorrelate the coils' noise. It acts only on a volume with coil data.
            strength: As for `td.denoise_mri`.
            look: As for `td.denoise_mri`.
            joint: Whether the frames of a series are denoised together.
            phase: The volume that holds the phase of a magnitude.
            noise_level: As for `td.denoise_mri`.
            noise_factor: As for `td.denoise_mri`.
            noise_map: A volume with the noise level of each voxel, such as `noise_map` makes.
            noise_scan: A volume or a sequence of noise alone, on the same voxels.
            noise_mask: A volume or a label map that is not zero where the scan holds noise. The rest stays as it is.
            noise_floor: As the `floor` of `td.Noise`.
            model: "cdlnet", the name of an adapted model, or the path of a weights file. None takes the default.
            denoised: The node for the result. By default, a second call reuses the first one's, unless you renamed it.
            residual: Likewise, the node for input minus result.
            device: As for `td.denoise_mri`.
            progress: As for `td.denoise_mri`.

        Returns:
            The result and the residual, of the same kind as the input.
        """
        from taskdenoise.scene import mri

        chosen = {"whiten": whiten, "noise_level": noise_level, "noise_factor": noise_factor, **mri.chosen_model(model)}
        settings = MriSettings(strength=strength, look=look, joint=joint, device=device, **chosen)
        self.require()
        given = mri.companions(volume_node, phase, noise_map, noise_scan, noise_mask)
        return mri.denoise(volume_node, settings, given, (denoised, residual), progress, noise_floor)

    def evaluate(
        self,
        volume_node: Node,
        markups_node: Node,
        *,
        phase: Node | None = None,
        model: str | None = None,
        **options: Any,
    ) -> Node:
        """Measure d' against the noise level for a simulated lesion at each point.

        Args:
            volume_node: An MR volume.
            markups_node: The points.
            phase: The volume that holds the phase of a magnitude.
            model: As for `denoise`.
            **options: `kind`, `contrast` and `diameter_mm` set every lesion, as `set_lesion` does for one.
                `observer` is "npw", "npwe" or "cho". `realisations` is the number of scored images of each class,
                from 24 to 2,000, and `seed` fixes their noise.
                `contrast_in_noise` gives the contrast in standard deviations of the noise, and `noise_factors` lists
                the multiples of the scan's noise to try. `compare`, `doses` and `assume_original` are as for
                `td.evaluate`. The settings of `denoise`, such as `look`, choose what is evaluated.

        Returns:
            A table node, with a row for each lesion, method and noise level.
        """
        from taskdenoise.scene import evaluations

        subject = self._subject(volume_node, {"phase": phase, "model": model, **options})
        return evaluations.evaluate(subject, markups_node)

    def estimate_noise(self, volume_node: Node, whiten: bool = True, *, phase: Node | None = None) -> dict[str, Any]:
        """Read the noise of a scan, without denoising it.

        Args:
            volume_node: An MR volume.
            whiten: Whether to decorrelate the coils' noise. It acts only on a volume with coil data.
            phase: The volume that holds the phase of a magnitude.

        Returns:
            The `noise_level` and its `noise_doubt`, the `snr`, the `spectrum`, `slice_correlation` and `noise_floor`,
            any `noise_warning`, the coils' noise `correlation`, and whether it `has_phase`.
        """
        from taskdenoise.scene import mri

        self.require()
        return mri.analysis_of(volume_node, mri.companions(volume_node, phase), MriSettings(whiten=whiten))[0].summary()

    def noise_map(self, volume_node: Node, whiten: bool = True, *, phase: Node | None = None) -> Node:
        """Read the noise level of each voxel, without denoising the scan.

        Args:
            volume_node: An MR volume, or a sequence.
            whiten: Whether to decorrelate the coils' noise. It acts only on a volume with coil data.
            phase: The volume that holds the phase of a magnitude.

        Returns:
            A volume that is zero where the scan holds no noise. `denoise` takes it back as `noise_map`.
        """
        from taskdenoise.scene import mri

        self.require()
        return mri.noise_map(volume_node, mri.companions(volume_node, phase), MriSettings(whiten=whiten))

    def join_pair(self, real: Node, imaginary: Node) -> tuple[Node, Node]:
        """Turn a real and an imaginary image into the magnitude and the `phase` that the other methods take.

        Args:
            real: A volume or a sequence.
            imaginary: Its other part.

        Returns:
            The magnitude and the phase, as volumes or as sequences.
        """
        from taskdenoise.scene.pairs import join_pair

        return join_pair(real, imaginary)

    def load_raw(
        self,
        path: Path | str,
        *,
        axes: str | None = None,
        domain: str | None = None,
        variable: str | None = None,
        spacing: Sequence[float] | None = None,
        calibration: str | None = None,
        zero_fill: bool = False,
    ) -> Node:
        """Load raw data, or a series. Further frames of coil data are added to the scene as well.

        Args:
            path: An ISMRMRD, fastMRI, Siemens, BART, NumPy or MATLAB file; a 4D NIfTI or NRRD file; or any one
                file of a 4D DICOM series.
            axes: For a bare array, its axes in order, such as "coil,z,y,x".
            domain: For a bare array, "image" or "kspace".
            variable: Which array to take, where a file has several.
            spacing: For a bare array, the size of a voxel in mm along x, y and z.
            calibration: For an accelerated array, another array of its file, or a file, with the calibration scan.
            zero_fill: Whether to leave the missing side of partial Fourier empty.

        Returns:
            A magnitude volume with the coil data behind it or, for a series without coils, a sequence.
        """
        from taskdenoise.io.raw import ArrayHints
        from taskdenoise.panels.dependencies import install_for, readers_for
        from taskdenoise.scene import mri

        self.require(*readers_for(Path(path)))
        hints = ArrayHints(axes, domain, variable, spacing, calibration, zero_fill)
        try:
            return mri.load_raw(Path(path), hints)
        except Exception as error:
            install_for(error)
        return mri.load_raw(Path(path), hints)

    def load_sample(self) -> Node:
        """Add a real abdominal slice as eight simulated low-field coils. Nothing is downloaded."""
        from taskdenoise.io.raw import ArrayHints
        from taskdenoise.scene import mri

        self.require()
        return mri.load_raw(None, ArrayHints())

    def adapt(self, name: str, volume_nodes: Sequence[Node] | None = None, **options: Any) -> tuple[bool, str]:
        """Fine-tune the model on your coil data, and save it if it does better on data held back.

        Args:
            name: The name to save it under, which `model` then takes.
            volume_nodes: Volumes from `load_raw`. None takes all in the scene.
            **options: `steps` (400 by default), `device` and `progress`.

        Returns:
            Whether the model was saved, and a sentence that says why.
        """
        self.require()
        from taskdenoise.core.errors import InputError
        from taskdenoise.scene import mri
        from taskdenoise.worker.calls import call_adapt
        from taskdenoise.worker.client import JobFailed
        from taskdenoise.worker.steps import finish_steps

        progress = options.pop("progress", None)
        said: dict[str, Any] = {}

        def on_message(message: dict[str, Any]) -> None:
            said.update(message)
            if progress and "done" in message:
                progress(message["done"], message["total"])

        # Training loads Triton, whose LLVM can crash a process that draws with Mesa's.
        arguments = {"steps": 400, "device": "auto", **options, "folder": str(mri.models_folder()), "name": name}
        try:
            finish_steps(call_adapt(mri.coil_scans(volume_nodes), arguments, on_message))
        except JobFailed as error:
            raise InputError(str(error)) from error
        return said["saved"], said["outcome"]

    def _subject(self, node: Node, keywords: dict[str, Any]) -> "Subject":
        from taskdenoise.scene import mri
        from taskdenoise.scene.evaluations import Subject

        self.require()
        nodes = (keywords.pop(name, None) for name in ("phase", "noise_map", "noise_scan", "noise_mask"))
        given = mri.companions(node, *nodes)
        (volume,) = mri.with_given_noise([mri.mri_data(node, given)[1]], given, keywords.pop("noise_floor", None))
        keywords |= mri.chosen_model(keywords.pop("model", None))
        return Subject.of(node, given, volume, "MR", **keywords)


class SNACDLWidget(PanelWidget):
    panel_class = ("taskdenoise.panels.mri_panel", "MriPanel")
    logic_class = SNACDLLogic


class SNACDLTest(PanelTest):
    def test_denoising_brings_the_sample_closer_to_the_truth(self) -> None:
        from taskdenoise.io.samples import abdomen
        from taskdenoise.panels.self_test import check_denoising

        logic = SNACDLLogic()
        check_denoising(self, logic, logic.load_sample(), abdomen().voxels)
