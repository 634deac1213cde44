"""Results of many patients as one table. A patient's sites are not independent, so each patient counts once."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from taskdenoise.core.errors import InputError
from taskdenoise.evaluation.presentation import method_name
from taskdenoise.evaluation.results import Evaluation
from taskdenoise.evaluation.verdict import LEAST_D_PRIME, outcome_of

_MAY_DIFFER = ("seed", "realisations", "assume_hu", "assume_original", "air", "water", "sigmas", "noise_factors")


@dataclass(frozen=True)
class Pooled:
    """One kind of lesion and one method over a cohort. Intervals are 95%, and None for a single patient.

    Attributes:
        lesion: Its kind, size and contrast.
        method: As in the rows of an evaluation.
        patients: How many there were.
        sites: Of all the patients together.
        d_prime: The mean over patients of each one's mean.
        low: The lower end of its interval.
        high: The upper end.
        ratio: d' over that with no denoising, averaged likewise.
        ratio_low: The lower end of its interval.
        ratio_high: The upper end.
        contrast_kept: As a share of the lesion's.
        matching_dose: The percentage of the dose at which the method matches the scan: a geometric mean.
        matching_low: The lower end of its interval.
        matching_high: The upper end.
    """

    lesion: str
    method: str
    patients: int
    sites: int
    d_prime: float | None
    low: float | None
    high: float | None
    ratio: float | None
    ratio_low: float | None
    ratio_high: float | None
    contrast_kept: float | None
    matching_dose: float | None
    matching_low: float | None
    matching_high: float | None

    @property
    def outcome(self) -> str:
        """One of "better", "no different" and "worse"; empty where there is no interval."""
        if self.ratio is None or self.ratio_low is None or self.ratio_high is None:
            return ""
        return outcome_of(self.ratio - 1, self.ratio_low - 1, self.ratio_high - 1)

    def __str__(self) -> str:
        start = f"{self.lesion}, {method_name(self.method)}: "
        if self.ratio is None:
            return f"{start}it cannot be detected, so raise its contrast."
        if self.ratio_low is None or self.ratio_high is None:
            return f"{start}d' changes by {self.ratio - 1:+.0%} in one patient, which gives no interval."
        interval = f"95% interval {self.ratio_low - 1:+.0%} to {self.ratio_high - 1:+.0%}"
        return f"{start}{self.outcome}; d' changes by {self.ratio - 1:+.0%} ({interval}, {self.patients} patients)."


def pool(patients: Mapping[str, Evaluation | Sequence[Evaluation]] | Iterable[Evaluation]) -> list[Pooled]:
    """Pool evaluations, with the patient as the unit.

        for row in td.pool({"A": [first_scan, second_scan], "B": third_scan}):
            print(row)

    Args:
        patients: Each patient's evaluations, by any name. In a plain list, each evaluation is another patient.

    Returns:
        A `Pooled` for each kind of lesion and method.
    """
    each_ones = patients.values() if isinstance(patients, Mapping) else patients
    groups = [[each] if isinstance(each, Evaluation) else list(each) for each in each_ones]
    _check_alike([evaluation for group in groups for evaluation in group])
    found: dict[tuple[str, str], dict[int, list[list[float | None]]]] = defaultdict(lambda: defaultdict(list))
    for patient, group in enumerate(groups):
        for lesion in (lesion for evaluation in group for lesion in evaluation.lesions):
            for row in lesion.main_rows:
                plain, curve = row.d_prime - row.gain, lesion.dose_curve(row.method)
                ratio = row.d_prime / plain if plain >= LEAST_D_PRIME else None
                dose = float(np.log(curve.matching)) if curve and curve.matching else None
                kind = lesion.facts.get("description", lesion.facts["kind"])
                found[kind, row.method][patient].append([row.d_prime, ratio, row.contrast_kept, dose])
    return [_pooled(*key, list(sites.values())) for key, sites in found.items()]


def _check_alike(evaluations: Sequence[Evaluation]) -> None:
    if not evaluations or not all(isinstance(each, Evaluation) and each.is_complete for each in evaluations):
        raise InputError("Give at least one evaluation to pool, and only finished ones.")
    first, *others = ({"modality": each.modality, **each.settings} for each in evaluations)
    differing = {key for other in others for key in first if other.get(key) != first[key]} - set(_MAY_DIFFER)
    if differing:
        raise InputError(f"These evaluations cannot be pooled, since they differ in {', '.join(sorted(differing))}.")


def _pooled(lesion: str, method: str, patients: list[list[list[float | None]]]) -> Pooled:
    d_prime, ratio, kept, dose = (_over_patients([[site[k] for site in each] for each in patients]) for k in range(4))
    matching = (None if value is None else float(np.exp(value)) for value in dose)
    return Pooled(lesion, method, len(patients), sum(map(len, patients)), *d_prime, *ratio, kept[0], *matching)


def _over_patients(patients: list[list[float | None]]) -> tuple[float | None, float | None, float | None]:
    """Return the mean of each patient's mean, with Student's interval."""
    means = [np.mean(known) for sites in patients if (known := [value for value in sites if value is not None])]
    if len(means) < 2:
        return float(means[0]) if means else None, None, None
    reach = special.stdtrit(len(means) - 1, 0.975) * np.std(means, ddof=1) / np.sqrt(len(means))
    return float(np.mean(means)), float(np.mean(means) - reach), float(np.mean(means) + reach)
