"""What `evaluate` and `batch evaluate` are asked of a scan, and the study that follows from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from taskdenoise.cli import options
from taskdenoise.denoisers.settings import SETTINGS, SMOOTH_COST, CtSettings, MriSettings

if TYPE_CHECKING:
    from taskdenoise.core.volume import Volume
    from taskdenoise.evaluation.lesions import Lesion
    from taskdenoise.evaluation.options import EvaluationOptions

_SOFT_TISSUE_HU = (-200, 400)
_KINDS = "low-contrast, calcification, disc or sphere"
_OPTIONS = (
    click.option(
        "--lesion",
        "kinds",
        metavar="KIND[:CONTRAST[:MM]]",
        multiple=True,
        default=["low-contrast"],
        help=f"{_KINDS}, as in sphere:-15:6. Repeatable: every site gets each.",
    ),
    click.option("--contrast", type=float, help="The peak contrast of those that name none, in the scan's units."),
    click.option("--diameter", default=8.0, help="Likewise, that of a disc or sphere in mm."),
    click.option("--label", type=int, help="The value in the label map that sites lie in. By default any but 0."),
    click.option(
        "--compare",
        metavar="[NAME=]MODULE:FUNCTION",
        multiple=True,
        help="Also score this function(volume, spacing_mm), or Slicer's `median` or `diffusion`. Repeatable.",
    ),
    click.option("--dose", is_flag=True, help="Also measure d' at 20, 50 and 200% of the dose, and the dose saved."),
    click.option("--doses", metavar="PERCENT,...", help="Likewise, at these percentages."),
    click.option("--observer", type=click.Choice(["npw", "npwe", "cho"]), default="npw", help="The model observer."),
    click.option("--realisations", default=200, help="Scored images of each class."),
    click.option("--seed", default=0, help="Fixes the noise and the sites."),
    click.option("--photons", type=float, help="CT: simulate this dose instead of the scan's own noise."),
    click.option(
        "--filter", "filter_name", type=click.Choice(["ramp", "hann"]), default="ramp", help="With --photons."
    ),
    click.option("--assume-original", is_flag=True, help="Go on even if the noise looks as if it was denoised."),
    options.denoising(CtSettings, MriSettings),
    click.option("--modality", type=click.Choice(["CT", "MR"], case_sensitive=False), help="If the file does not say."),
)


@dataclass(frozen=True)
class Request:
    kinds: Sequence["Lesion"]
    label: int | None
    modality: str
    options: "EvaluationOptions"
    """Without the denoiser's settings, which depend on each scan's modality."""
    denoising: dict[str, Any]

    def checked(
        self, volume: "Volume", source: object, say: Callable[[str], object]
    ) -> tuple["Volume", "EvaluationOptions"]:
        from taskdenoise.evaluation.originals import check_not_ours
        from taskdenoise.pipeline import checked

        check_not_ours(volume, source)
        chosen = dict(self.denoising)
        kind = SETTINGS[_settle_modality(volume, self.modality, chosen, say)]
        settings = kind(**{name: chosen[name] for name in kind.options() if chosen[name] is not None})
        return checked(volume, settings), replace(self.options, settings=settings)

    def placed(self, voxels: Sequence[Sequence[int]]) -> list["Lesion"]:
        """Take voxels as (x, y, z)."""
        is_enough = len({each.kind for each in self.kinds}) == len(self.kinds)
        return [
            replace(each, name=f"{each.kind} {k}" if is_enough else f"{each.description}, site {k}", at=(z, y, x))
            for k, (x, y, z) in enumerate(voxels, start=1)
            for each in self.kinds
        ]

    def sampled(
        self, volume: "Volume", chosen: "EvaluationOptions", count: int, segment: Path | None
    ) -> list["Lesion"]:
        """With no label map, the sites lie in even tissue."""
        from taskdenoise.evaluation.sites import even_tissue, sample_sites, segment_on
        from taskdenoise.io.reading import read_volume

        mask = segment_on(volume, read_volume(segment), self.label) if segment else even_tissue(volume, chosen.settings)
        return sample_sites(volume, mask, count, self.kinds, chosen.seed)


def requested(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of an evaluation, and pass them to it as `request`."""

    @wraps(command)
    def with_request(**arguments: Any) -> None:
        request = _request(arguments)
        command(**arguments, request=request)

    decorated: Callable[..., None] = with_request
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated


def _request(arguments: dict[str, Any]) -> Request:
    """Remove this module's options from a command's arguments."""
    from taskdenoise.evaluation.options import USUAL_DOSES, EvaluationOptions
    from taskdenoise.evaluation.peers import function_of

    take = arguments.pop
    contrast, diameter, is_usual, listed = take("contrast"), take("diameter"), take("dose"), take("doses")
    kinds = list(dict.fromkeys(_kind(text, contrast, diameter) for text in take("kinds")))
    doses = _numbers(listed.split(","), "--doses") if listed else USUAL_DOSES * is_usual
    compare = {text.partition("=")[0]: text.rpartition("=")[2] for text in arguments["compare"]}
    if len(compare) < len(set(take("compare"))):
        raise click.BadParameter("Give each denoiser its own name.", param_hint="--compare")
    denoising = {name: take(name) for name in CtSettings.options() | MriSettings.options()}
    own = {each.name: take(each.name) for each in fields(EvaluationOptions) if each.name in arguments}
    chosen = EvaluationOptions(compare=compare, doses=doses, **own)
    for each in compare.values():
        function_of(each)  # so that a misspelt name is refused before any scan is read
    if denoising["look"] == "smooth":
        click.echo(SMOOTH_COST, err=True)
    return Request(kinds, take("label"), (take("modality") or "").upper(), chosen, denoising)


def _kind(text: str, contrast: float | None, diameter_mm: float) -> "Lesion":
    from taskdenoise.evaluation.lesions import Lesion

    kind, *parts = text.split(":", 2)
    given = {k: _numbers([part], "--lesion")[0] for k, part in enumerate(parts) if part}
    return Lesion(kind, (0, 0, 0), kind, given.get(0, contrast), given.get(1, diameter_mm))


def _numbers(texts: Sequence[str], flag: str) -> list[float]:
    try:
        return list(map(float, texts))
    except ValueError as error:
        raise click.BadParameter(f"It needs numbers ({error}).", param_hint=flag) from None


def _settle_modality(volume: "Volume", given: str, chosen: dict[str, Any], say: Callable[[str], object]) -> str:
    """A file that does not name its modality is MR if it is complex or never negative."""
    import numpy as np

    is_declared = chosen["assume_hu"] or chosen["not_hu"] or (chosen["air"], chosen["water"]) != (None, None)
    if given == "CT" and not is_declared:  # which lets in a crop, but not a scan on another scale
        low, high = np.percentile(volume.voxels.real[..., ::4, ::4], [25, 75])
        chosen["assume_hu"] = bool(_SOFT_TISSUE_HU[0] < low <= high < _SOFT_TISSUE_HU[1] and not 0 < high - low < 1)
    if given or is_declared or volume.modality not in ("", "OT"):
        return given or ("CT" if is_declared or volume.modality == "CT" else "MR")
    if volume.voxels.dtype.kind == "c":
        return "MR"
    if volume.voxels.min() < 0:
        return "CT"
    say(f"Taking {volume.name} as MR, since it is never negative. For CT in other units, give --not-hu.")
    return "MR"
