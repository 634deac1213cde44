"""What an evaluation's rows mean for the user, in plain words. Needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from taskdenoise.evaluation.presentation import method_name
from taskdenoise.evaluation.rows import Row

if TYPE_CHECKING:
    from taskdenoise.evaluation.findings import ContrastDetail, DoseCurve, Threshold

_LEAST_CHANGE = 0.03  # paired intervals can resolve changes that no reader would notice
LEAST_D_PRIME = 0.1
_CERTAIN_AUC = 0.999
"""Beyond it, d' also falls when some realisations of a lesion come out clearer than the rest, which is no loss."""


def outcome_of(change: float, low: float, high: float) -> str:
    """Judge a relative change for the better. Only the signs of its interval's ends count."""
    if abs(change) < _LEAST_CHANGE or low <= 0 <= high:
        return "no different"
    return "better" if change > 0 else "worse"


@dataclass(frozen=True)
class Comparison:
    """One row beside the same lesion with no denoising."""

    row: Row

    @property
    def plain(self) -> float:
        return self.row.d_prime - self.row.gain

    @property
    def change(self) -> float:
        """As a share of the input's d'."""
        return self.row.gain / self.plain if self.plain >= LEAST_D_PRIME else 0.0

    @property
    def outcome(self) -> str:
        return outcome_of(self.change, self.row.gain_low, self.row.gain_high)

    def __str__(self) -> str:
        return f"d' {self.plain:.2f} to {self.row.d_prime:.2f}"


def verdict(rows: Sequence[Row], method: str, level: float, look: str, *, has_sigma: bool) -> str:
    """Judge a method at the nearest level. The first sentence says better, no different or worse, and what to do."""
    own = [Comparison(row) for row in rows if row.method == method]
    now = min(own, key=lambda each: abs(each.row.sigma - level))
    if now.plain < LEAST_D_PRIME:
        return f"No different: this lesion cannot be detected with or without denoising ({now}), so raise its contrast."
    plain = min((row for row in rows if row.method == "none"), key=lambda row: abs(row.sigma - level))
    if min(plain.auc, now.row.auc) >= _CERTAIN_AUC:
        return (
            f"No different: this lesion is found practically every time with and without denoising ({now}, AUC "
            f"{plain.auc:.3f} to {now.row.auc:.3f}), so lower its contrast to put the denoising to the test."
        )
    best = max(own, key=lambda each: each.row.d_prime) if has_sigma else now
    at = f"at sigma {now.row.sigma:g}, " if has_sigma else ""
    effect = {
        "better": f"raises this lesion's detectability by {now.change:.0%}",
        "worse": f"lowers this lesion's detectability by {-now.change:.0%}",
        "no different": f"does not clearly change this lesion's detectability, at {now.change:+.0%}",
    }[now.outcome]
    sentences = [f"{now.outcome.capitalize()}: {at}denoising {effect} ({now}), so {_advice(now, best, look)}."]
    sentences.append(f"The AUC goes from {plain.auc:.3f} to {now.row.auc:.3f}.")
    blurred = max((row.d_prime for row in rows if row.method == "blur"), default=0.0)
    if best.outcome == "better" and blurred >= (1 - _LEAST_CHANGE) * best.row.d_prime:
        sentences.append(f"Plain blur does as well (d' {blurred:.2f}).")
    return " ".join(sentences)


def best_sigma_warning(rows: Sequence[Row], method: str, look: str) -> str:
    """Return what must be said before the best sigma is applied, or nothing if it does not lower d'."""
    best = Comparison(max((row for row in rows if row.method == method), key=lambda row: row.d_prime))
    if round(100 * best.change) >= 0:
        return ""
    doubt = "" if best.row.gain_high < 0 else ", which may be chance"
    return (
        f"Even at its best sigma, {best.row.sigma:g}, denoising lowers this lesion's detectability by "
        f"{-best.change:.0%} ({best}){doubt}. To look for it, {_way_out(look)}."
    )


def comparison_note(row: Row) -> str:
    found = Comparison(row)
    than = "from" if found.outcome == "no different" else "than"
    kept = "" if row.contrast_kept is None else f", and keeps {row.contrast_kept:.0%} of the contrast"
    return f"{method_name(row.method)} is {found.outcome} {than} no denoising, at {found.change:+.0%} ({found}){kept}."


def dose_note(curve: "DoseCurve", word: str, ctdi_vol_mgy: float | None) -> str:
    """`word` is what the dose is called."""
    at, low, high = curve.matching or 0, curve.matching_low or 0, curve.matching_high or 0
    ctdi = f"; CTDIvol {ctdi_vol_mgy * at / 100:.3g} mGy instead of {ctdi_vol_mgy:.3g}" if ctdi_vol_mgy else ""
    effect = {
        "better": f"saves {100 - at:.0f}% for this lesion",
        "worse": f"needs {at - 100:.0f}% more for this lesion",
        "no different": f"saves no {word} for certain" if low < 99.5 else f"saves no {word}",
    }[outcome_of(1 - at / 100, 100 - high, 100 - low)]
    name = method_name(curve.method)
    interval = f"95% interval {low:.0f} to {high:.0f}%{', extrapolated' * curve.is_extrapolated}"
    return f"{name} matches this scan at {at:.0f}% of its {word} ({interval}{ctdi}), so it {effect}."


def map_verdict(found: "ContrastDetail", look: str) -> str:
    """Say first whether any size of lesion is lost. Compared denoisers get a sentence each."""
    own = found.curve(found.method)
    outcomes = {each.outcome for each in own}
    first = "Worse" if "worse" in outcomes else "Better" if "better" in outcomes else "No different"
    advice = f" To look for them, {_way_out(look)}." * (first == "Worse")
    others = (name for name in found.methods if name not in ("none", found.method))
    sentences = (f" With {method_name(name)}, {_by_size(found.curve(name))}." for name in others)
    return f"{first}: after denoising, {_by_size(own)}.{advice}{''.join(sentences)}"


def _by_size(curve: Sequence["Threshold"]) -> str:
    def sizes(chosen: Sequence["Threshold"]) -> str:
        *others, last = (f"{each.diameter_mm:g}" for each in chosen)
        return f"lesions of {', '.join(others)}{' and ' * bool(others)}{last} mm"

    def share(chosen: Sequence["Threshold"]) -> str:
        return f"{'up to ' * (len(chosen) > 1)}{max(abs(each.ratio - 1) for each in chosen):.0%}"

    lost, gained = ([each for each in curve if each.outcome == outcome] for outcome in ("worse", "better"))
    parts = [f"{sizes(lost)} need {share(lost)} more contrast to be detected"] if lost else []
    parts += [f"{sizes(gained)} can be {share(gained)} fainter"] if gained else []
    if not lost:
        parts.append(
            f"no size from {curve[0].diameter_mm:g} to {curve[-1].diameter_mm:g} mm is clearly harder to detect"
        )
    return ", and ".join(parts)


def _advice(now: Comparison, best: Comparison, look: str) -> str:
    is_real_step = best.change - now.change >= _LEAST_CHANGE and best.outcome != "worse"
    if is_real_step and (best.outcome == "better" or now.outcome == "worse"):
        return f"{'set' if now.outcome == 'worse' else 'try'} sigma {best.row.sigma:g}, which gives {best.change:+.0%}"
    if now.outcome == "worse":
        return _way_out(look)
    return "keep these settings" if now.outcome == "better" else "use it if you prefer the quieter image"


def _way_out(look: str) -> str:
    return "choose the natural look or read the input" if look == "smooth" else "lower the strength or read the input"
