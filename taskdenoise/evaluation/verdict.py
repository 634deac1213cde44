"""What an evaluation's rows mean for the user, in plain words. Needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass

from taskdenoise.evaluation.rows import Row

_LEAST_CHANGE = 0.03  # paired intervals can resolve changes that no reader would notice
_LEAST_D_PRIME = 0.1
_CERTAIN_AUC = 0.999
"""Beyond it, d' also falls when some realisations of a lesion come out clearer than the rest, which is no loss."""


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
        return self.row.gain / self.plain if self.plain >= _LEAST_D_PRIME else 0.0

    @property
    def outcome(self) -> str:
        if abs(self.change) < _LEAST_CHANGE or self.row.gain_low <= 0 <= self.row.gain_high:
            return "no different"
        return "better" if self.change > 0 else "worse"

    def __str__(self) -> str:
        return f"d' {self.plain:.2f} to {self.row.d_prime:.2f}"


def verdict(rows: Sequence[Row], method: str, level: float, look: str, *, has_sigma: bool) -> str:
    """Judge a method at the nearest level. The first sentence says better, no different or worse, and what to do."""
    own = [Comparison(row) for row in rows if row.method == method]
    now = min(own, key=lambda each: abs(each.row.sigma - level))
    if now.plain < _LEAST_D_PRIME:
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


def _advice(now: Comparison, best: Comparison, look: str) -> str:
    is_real_step = best.change - now.change >= _LEAST_CHANGE and best.outcome != "worse"
    if is_real_step and (best.outcome == "better" or now.outcome == "worse"):
        return f"{'set' if now.outcome == 'worse' else 'try'} sigma {best.row.sigma:g}, which gives {best.change:+.0%}"
    if now.outcome == "worse":
        return _way_out(look)
    return "keep these settings" if now.outcome == "better" else "use it if you prefer the quieter image"


def _way_out(look: str) -> str:
    return "choose the natural look or read the input" if look == "smooth" else "lower the strength or read the input"
