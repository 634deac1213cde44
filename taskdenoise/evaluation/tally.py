"""One lesion's scores under every method and dose, and the results that follow from them. Needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.evaluation.dose import dose_curve, noise_factor
from taskdenoise.evaluation.findings import DoseCurve, Pictures
from taskdenoise.evaluation.measures import Calibration, Measures, estimate, measure
from taskdenoise.evaluation.observers import PairedEstimate
from taskdenoise.evaluation.place import Key
from taskdenoise.evaluation.results import LesionResult
from taskdenoise.evaluation.rows import Row
from taskdenoise.evaluation.verdict import verdict


@dataclass
class Tally:
    background: Array
    lesion: Array
    """Both are [y, x], without noise."""
    pixel_mm: float
    observer: str
    calibrations: dict[int, Calibration]
    """By the number of realisations."""
    listed: dict[Key, tuple[Measures, float]] = field(default_factory=dict)
    """The table's rows, each with the factor of its noise."""
    plain: dict[tuple[float, int], Measures] = field(default_factory=dict)
    """No denoising, by that factor and the number of realisations, since a gain is taken pair by pair."""
    applied: dict[str, dict[float, PairedEstimate]] = field(default_factory=dict)
    """Each method at the user's settings, by that factor."""
    examples: dict[str, Array] = field(default_factory=dict)

    @property
    def calibration(self) -> Calibration:
        return self.calibrations[max(self.calibrations)]

    def add(self, key: Key, factor: float, pairs: Array, *, is_listed: bool, is_applied: bool) -> None:
        """Take [n, 2, y, x] images with and without the lesion."""
        measures = measure(pairs, self.background, self.lesion, self.observer) if is_listed else None
        if measures and key[0] == "none":
            self.plain[factor, len(pairs)] = measures
        if key in self.listed and self.listed[key][0].count > len(pairs):
            return
        if measures:
            self.listed[key] = measures, factor
        if is_applied:
            found = measures.estimate if measures else estimate(pairs, self.observer)
            self.applied.setdefault(key[0], {})[factor] = found
            if measures:
                self.examples.setdefault(key[0], pairs[0, 0].copy())

    def fill(self, result: LesionResult, doses: Sequence[float], *, has_sigma: bool) -> None:
        """Bring a result up to date with the scores so far."""
        main = ["none", result.method, *result.compared]
        methods = sorted({method for method, _ in self.listed}, key=lambda name: (_rank(name, main), name))
        result.rows, result.realisations = self._rows(result.name, methods), len(self.calibration.pull)
        result.verdict = verdict(result.rows, result.method, result.level, result.look, has_sigma=has_sigma)
        if has_sigma:
            result.best_sigma = max(
                (r for r in result.rows if r.method == result.method), key=lambda r: r.d_prime
            ).sigma
        result.doses, result.pictures = self._dose_curves(main, doses), self._pictures(main)
        result.frequencies = (np.arange(len(self.lesion) // 2) / (len(self.lesion) * self.pixel_mm)).tolist()
        for method in (name for name in methods if name in main or "blur" not in name):
            levels = [row.sigma for row in result.rows if row.method == method]
            for level in levels[: len(levels) // 2 + 1 : max(1, len(levels) // 4)]:
                label, (chosen, _) = f"{method}, {level:.3g}", self.listed[method, level]
                result.noise_spectra[label] = (chosen.noise_spectrum * self.pixel_mm**2).tolist()
                result.transfer[label] = [float(value) if np.isfinite(value) else None for value in chosen.transfer]

    def _rows(self, name: str, methods: list[str]) -> list[Row]:
        redcnn, _ = self.listed.get(("redcnn", 0.0), (None, 0))
        keys = sorted((key for key in self.listed if key[0] in methods), key=lambda k: (methods.index(k[0]), k[1]))
        found = ((key, *self.listed[key]) for key in keys)
        return [
            each.row(name, key, self.plain[factor, each.count], redcnn, self.calibrations[each.count])
            for key, each, factor in found
        ]

    def _dose_curves(self, methods: list[str], percents: Sequence[float]) -> list[DoseCurve]:
        """Return none until every dose has been scored."""
        factors = {percent: noise_factor(percent) for percent in percents}
        ready = (name for name in methods if factors and set(factors.values()) <= set(self.applied.get(name, ())))
        curves = {name: {percent: self.applied[name][factor] for percent, factor in factors.items()} for name in ready}
        return [dose_curve(name, curve, curves["none"][100], self.calibration) for name, curve in curves.items()]

    def _pictures(self, methods: list[str]) -> Pictures:
        truth, centre = self.background + self.lesion, (len(self.lesion) // 2,) * 2
        reach = max(3 * float((self.examples["none"] - truth).std()), 1.5 * abs(float(self.lesion[centre])))
        low = float(self.background[centre] + self.lesion[centre] / 2) - reach
        images = {"truth": truth} | {name: self.examples[name] for name in methods if name in self.examples}
        grey = {name: np.rint((image - low) * 127.5 / reach).clip(0, 255).astype(int) for name, image in images.items()}
        return Pictures({name: image.tolist() for name, image in grey.items()}, [low, low + 2 * reach], self.pixel_mm)


def _rank(method: str, main: list[str]) -> float:
    """No denoising, plain blur, the user's model and its controls, and then those compared."""
    return main.index(method) if method in main else 0.5 if method == "blur" else 1.5
