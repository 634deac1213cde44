"""The application's side of a live preview."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.core.planes import Planes
from taskdenoise.core.provenance import Provenance
from taskdenoise.denoisers.settings import Settings
from taskdenoise.worker.client import Worker
from taskdenoise.worker.preview_state import PreviewState
from taskdenoise.worker.shared_arrays import SharedArrays, copy_in_steps
from taskdenoise.worker.steps import WAIT, advance


class Preview:
    """One volume, kept denoised at the latest settings. No method takes more than a few milliseconds.

    `slices` is the volume as `planes` sees it, `extras` are more arrays for the worker, and `blank` fills the
    result until a slice is ready. `frames` are those of a series that is denoised as a whole, with this volume at
    `frame`; the extras "phase 0" and so on go with them.
    """

    def __init__(
        self,
        worker: Worker,
        modality: str,
        slices: Array,
        planes: Planes,
        name: str,
        *,
        extras: Mapping[str, Array] | None = None,
        blank: float = 0.0,
        frames: Sequence[Array] = (),
        frame: int = 0,
    ) -> None:
        self.planes, self.frames, self.frame, self._blank = planes, frames, frame, blank
        extras = {**(extras or {}), **{f"frame {number}": each for number, each in enumerate(frames)}}
        self._has_coils = "coils" in extras
        is_complex = bool({"coils", "complex", "phase", "phase 0"} & set(extras))
        layout = PreviewState.layout(slices, modality, is_complex)
        layout["input"] = (slices.shape, np.result_type(slices, *{each.dtype for each in frames}))
        layout |= {key: (array.shape, array.dtype) for key, array in extras.items()}
        self._shared = SharedArrays(layout)
        self.state = PreviewState(self._shared.arrays)
        self.news: dict[str, Any] = {}
        self.settings: Settings | None = None
        self._number = self._key = self._sent = 0
        self._copying = (step for key in extras for step in copy_in_steps(self._shared.arrays[key], extras[key]))
        self._loading = self._load(slices)
        self._job = worker.start(
            "preview", {"modality": modality, "address": self._shared.address, "planes": asdict(planes), "name": name}
        )

    def change(self, settings: Settings) -> None:
        """Take new settings. The slice on screen follows at once, if only its light step needs redoing."""
        if settings == self.settings:
            return
        self._key += self.settings is None or settings.network_key != self.settings.network_key
        self.settings, self._number = settings, self._number + 1
        self.state.newest[0] = self._number
        self._refresh_focus()

    def show_frame(self, number: int) -> None:
        """Turn to another frame of the series. The worker keeps what it has done for all of them."""
        if number != self.frame:
            self.frame, self._key, self._number = number, self._key + 1, self._number + 1
            self.state.newest[0], self.state.loaded[:] = self._number, 0
            self.state.result[:], self.state.residual[:] = self._blank, 0
            self._loading = self._load(self.frames[number])

    def look_at(self, index: int) -> None:
        index = min(max(index, 0), len(self.state.input) - 1)
        if index != self.state.focus[0]:
            self.state.focus[0] = index
            self._refresh_focus()

    def poll(self) -> None:
        """Do a little of the loading, and trade news with the worker. Raises `JobFailed`."""
        advance(self._loading)
        for message in self._job.poll():
            self.news |= message
        if "attached" in self.news:  # until then nothing reads, and a full pipe would block
            self._shared.unlink()
            if self.settings and self._sent != self._number:
                self._sent = self._number
                numbers = {"number": self._number, "key": self._key, "frame": self.frame}
                self._job.send({"settings": asdict(self.settings), **numbers})

    @property
    def finished(self) -> Array:
        """Whether each slice is at the latest settings."""
        return np.asarray(self.state.finished_for == self._number)

    @property
    def is_complete(self) -> bool:
        return bool(self.finished.all()) and self.news.get("key") == self._key and "found" in self.news

    @property
    def provenance(self) -> Provenance:
        """The record of the result, once it is complete."""
        assert self.settings
        return self.settings.provenance(self.news["weights_sha256"], self.news["found"], has_coils=self._has_coils)

    @property
    def focus_is_ready(self) -> bool:
        return bool(self.state.output_key[self.state.focus[0]] == self._key)

    def collect(self, made: list[tuple[Array, Array]]) -> Iterator[object]:
        """Copy result and residual as their slices finish, in the input's order of axes, and add them to `made`."""
        shared = [self.planes.restore(volume) for volume in (self.state.result, self.state.residual)]
        result, residual = (np.empty(volume.shape, np.float32) for volume in shared)
        waiting = np.ones(len(result), bool)
        while waiting.any() or not self.is_complete:
            self.poll()
            for k in np.flatnonzero(waiting & self.planes.restore(self.finished[:, None, None]).all((1, 2))):
                yield from copy_in_steps(result[k], shared[0][k])
                yield from copy_in_steps(residual[k], shared[1][k])
                waiting[k] = False
            yield WAIT if self.state.loaded.all() else None
        made.append((result, residual))

    def close(self) -> None:
        self._job.cancel()
        self._shared.unlink()

    def _refresh_focus(self) -> None:
        index = int(self.state.focus[0])
        # The worker will redo this slice too, and alone marks it finished.
        if self.settings and self.focus_is_ready and self.state.finished_for[index] != self._number:
            self.state.finish(index, self.settings, self._number)

    def _load(self, slices: Array) -> Iterator[None]:
        state, blank = self.state, self._blank
        for _step in self._copying:  # `yield from` would close it when another frame takes over
            yield
        while len(waiting := np.flatnonzero(state.loaded == 0)):
            index = state.by_distance(waiting)[0]
            state.input[index], state.result[index], state.residual[index] = slices[index], blank, 0
            state.loaded[index] = 1
            yield
