"""Two small pictures of the chosen lesion, before and after denoising."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from slicer.i18n import tr as _

from taskdenoise.evaluation.results import LesionResult
from taskdenoise.evaluation.study import Study
from taskdenoise.panels.background import Background
from taskdenoise.panels.labels import picture
from taskdenoise.worker.calls import call_with_study
from taskdenoise.worker.client import Message
from taskdenoise.worker.steps import WAIT

_SETTLING_SECONDS = 0.3
_HEIGHT = 88


class LesionExample:
    def __init__(self, ui: Any, study: Callable[[], Study]) -> None:
        self._pictures, self._note, self._study = ui.exampleLabel, ui.exampleNoteLabel, study
        self._job = Background(self._on_end)
        self._state: tuple[object, ...] = ()

    def follow(self, state: tuple[object, ...]) -> None:
        """Draw them anew whenever `state` changes. With no state there is nothing to draw."""
        if state != self._state:
            self._job.stop()
            if not state or state[0] != (self._state or state)[0]:
                self._pictures.text = self._note.text = ""
            self._state = state
            if state:
                self._job.start(self._draw())

    def _draw(self) -> Iterator[object]:
        settled = time.monotonic() + _SETTLING_SECONDS
        while time.monotonic() < settled:
            yield WAIT
        study = self._study()
        sigma = getattr(study.options.settings, "sigma", 0.0)
        yield from call_with_study("example", study, self._on_message, sigma=sigma)

    def _on_message(self, message: Message) -> None:
        if "images" in message:
            images, facts = np.array(message["images"]), message["facts"]
            middle = images[1, len(images[1]) // 2, len(images[1]) // 2]
            reach = max(3 * facts.get("simulated_noise", facts["scan_noise"]), 1.5 * abs(facts["contrast"]))
            self._pictures.text = " ".join(picture(image, middle - reach, middle + reach, _HEIGHT) for image in images)
            caption = _("Noisy and denoised, at contrast {contrast}.").format(contrast=f"{facts['contrast']:.3g}")
            self._note.text = f"{caption} {LesionResult('', facts).noise_note}"

    def _on_end(self, failure: str) -> None:
        if failure:
            self._pictures.text, self._note.text = "", failure
