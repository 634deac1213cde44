"""Running an experiment's realisations in rounds, so that a first answer comes early."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator

from taskdenoise.core.arrays import Array, Progress
from taskdenoise.evaluation.lesions import Site
from taskdenoise.evaluation.measures import TEMPLATE_PAIRS, Measures, measure
from taskdenoise.evaluation.options import FEWEST_REALISATIONS, EvaluationOptions
from taskdenoise.evaluation.results import Evaluation, LesionResult
from taskdenoise.evaluation.verdict import verdict
from taskdenoise.runtime.parallel import for_each_slice

Key: TypeAlias = tuple[str, float]
"""A method and its level."""

_BATCH = 8


class Experiment(ABC):
    """One lesion at its site. Images are small squares round it, and `background` and `lesion` the part scored."""

    site: Site
    background: Array
    lesion: Array
    pixel_mm: float
    facts: dict[str, Any]
    stages: Sequence[str]
    """Groups of methods, the quick or important ones first."""
    applied: Key
    """The row that shows what Apply gives."""
    look: str
    has_sigma: bool

    @abstractmethod
    def realise(self, stage: str, count: int, rng: Generator) -> dict[Key, Array]:
        """Return [count, 2, y, x] images, with and without the lesion. Every stage draws the same noise."""

    @abstractmethod
    def variants(self, key: Key) -> dict[Key, Callable[[Array], Array]]:
        """Return the rows that come from one kind of image, each with the light step that makes its scored part."""

    @abstractmethod
    def baseline(self, key: Key) -> Key:
        """Return the row with no denoising that this row is compared with."""

    @abstractmethod
    def example(self, sigma: float) -> tuple[Array, Array]:
        """Return one noisy realisation with the lesion, and the same denoised."""


def sweep(
    evaluation: Evaluation, experiments: Sequence[Experiment], options: EvaluationOptions, progress: Progress | None
) -> Iterator[Evaluation]:
    """Fill in `evaluation`, and yield it after each round."""
    wanted = TEMPLATE_PAIRS + options.realisations
    rounds = sorted({min(wanted, TEMPLATE_PAIRS + n) for n in (FEWEST_REALISATIONS, wanted)})
    evaluation.lesions = [LesionResult(each.site.lesion.name, each.facts) for each in experiments]
    measures: list[dict[Key, Measures]] = [{} for _ in experiments]
    done, total = 0, -(-wanted // _BATCH) * sum(len(each.stages) for each in experiments)

    def tick(*_: int) -> None:
        nonlocal done
        done += 1
        if progress:
            progress(done, total)

    for turn in range(max(len(each.stages) for each in experiments)):
        for experiment, result, found in zip(experiments, evaluation.lesions, measures, strict=True):
            batches: list[dict[Key, Array]] = []
            for count in rounds if turn == 0 else rounds[-1:] * (turn < len(experiment.stages)):
                batches += _realise(experiment, turn, range(len(batches), -(-count // _BATCH)), options.seed, tick)
                found |= _measure(experiment, batches, count, options.observer)
                _summarise(experiment, found, result)
                result.realisations = count - TEMPLATE_PAIRS
                yield evaluation
    evaluation.is_complete = True
    yield evaluation


def _realise(experiment: Experiment, turn: int, numbers: range, seed: int, tick: Progress) -> list[dict[Key, Array]]:
    batches: list[dict[Key, Array]] = [{} for _ in numbers]

    def work(k: int) -> None:
        batches[k] = experiment.realise(experiment.stages[turn], _BATCH, np.random.default_rng([seed, numbers[k]]))

    for_each_slice(work, len(numbers), tick)
    return batches


def _measure(experiment: Experiment, batches: list[dict[Key, Array]], count: int, observer: str) -> dict[Key, Measures]:
    makers: dict[Key, Callable[[], Array]] = {}
    for source in batches[0]:
        images = np.concatenate([batch[source] for batch in batches])[:count]
        makers |= {key: partial(step, images) for key, step in experiment.variants(source).items()}
    keys, found = list(makers), {}

    def work(k: int) -> None:
        found[keys[k]] = measure(makers[keys[k]](), experiment.background, experiment.lesion, observer)

    for_each_slice(work, len(keys))
    return {key: found[key] for key in keys}


def _summarise(experiment: Experiment, measures: dict[Key, Measures], result: LesionResult) -> None:
    redcnn, methods = measures.get(("redcnn", 0.0)), list(dict.fromkeys(method for method, _ in measures))
    ordered = sorted(measures, key=lambda key: (methods.index(key[0]), key[1]))
    result.rows = [measures[key].row(result.name, *key, measures[experiment.baseline(key)], redcnn) for key in ordered]
    result.method, result.look = experiment.applied[0], experiment.look
    result.verdict = verdict(result.rows, *experiment.applied, experiment.look, has_sigma=experiment.has_sigma)
    if experiment.has_sigma:
        result.best_sigma = max((r for r in result.rows if r.method == result.method), key=lambda r: r.d_prime).sigma
    size = len(experiment.lesion)
    result.frequencies = (np.arange(size // 2) / (size * experiment.pixel_mm)).tolist()
    for method in (name for name in methods if "blur" not in name):
        levels = [level for name, level in ordered if name == method]
        for level in levels[: len(levels) // 2 + 1 : max(1, len(levels) // 4)]:
            label, chosen = f"{method}, {level:.3g}", measures[method, level]
            result.noise_spectra[label] = (chosen.noise_spectrum * experiment.pixel_mm**2).tolist()
            result.transfer[label] = [float(value) if np.isfinite(value) else None for value in chosen.transfer]


def with_and_without(stacks: Array, lesion: Array) -> Array:
    """Return [n * 2, slice, y, x]: each volume with the lesion, then without."""
    return np.stack([stacks + lesion, stacks], 1).reshape(-1, *stacks.shape[1:])


def centre_of(images: Array, size: int) -> Array:
    start = images.shape[-1] // 2 - size // 2
    return images[..., start : start + size, start : start + size]
