"""Simulated scans as sheets of tiles. Each tile is the same piece of anatomy with noise of its own.

A denoiser judges noise from far round a lesion, and along z in thin slices. On a sheet, each tile is the others'
surroundings, so no pixel is denoised only to be thrown away.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from taskdenoise.core.arrays import Array, Floats, Progress
from taskdenoise.evaluation.place import Key, Place, Run

ACROSS = 4
TILES = ACROSS**2
FADE = 4
"""How many pixels a tile's anatomy runs on into the next."""


@dataclass(frozen=True)
class Realised:
    tiles: dict[Key, Array]
    """[n, version, y, x]. The last version has no lesion."""
    noise: Array
    """[n, y, x], at the scan's own level."""

    @classmethod
    def joined(cls, parts: Sequence["Realised"], count: int) -> "Realised":
        tiles = {key: np.concatenate([part.tiles[key] for part in parts])[:count] for key in parts[0].tiles}
        return cls(tiles, np.concatenate([part.noise for part in parts])[:count])


@dataclass(frozen=True)
class Sheets:
    place: Place
    anatomy: Floats
    """[slice, y, x] of one tile."""
    lesions: Floats
    """[version, slice, y, x]"""
    seed: Sequence[int]

    def volumes(self, number: int, factor: float) -> tuple[Array, Floats]:
        """Return a sheet as [version, slice, y, x], with each lesion and then without, and its middle slice's noise."""
        clean = np.tile(self.anatomy + np.concatenate([self.lesions, 0 * self.lesions[:1]]), (ACROSS, ACROSS))
        return self.place.scanned(clean, factor, np.random.default_rng([*self.seed, number, 0]))

    def realise(self, number: int, run: Run) -> Realised:
        place, (volumes, noise) = self.place, self.volumes(number, run.factor)
        images = {place.key("none", run.factor): volumes[:, place.middle]}
        images |= place.denoised(volumes, run, np.random.default_rng([*self.seed, number, 1]))
        for name, peer in ({} if run.control else place.peers).items():
            images[place.key(name, run.factor)] = np.array([peer(volume, place.middle) for volume in volumes])
        return Realised({key: cut(place.shown(each)) for key, each in images.items()}, cut(noise))


def realise_all(jobs: Sequence[tuple[Sheets, int, Run]], tick: Progress) -> list[Realised]:
    from taskdenoise.runtime.parallel import for_each_slice  # scoring returned files needs no torch

    made: dict[int, Realised] = {}

    def work(k: int) -> None:
        sheets, number, run = jobs[k]
        made[k] = sheets.realise(number, run)

    for_each_slice(work, len(jobs), tick)
    return [made[k] for k in range(len(jobs))]


def sheets_for(realisations: int) -> int:
    return -(-realisations // TILES)


def cut(sheets: Array) -> Array:
    """Turn [..., y, x] into [tile, ..., y, x]."""
    *others, size = *sheets.shape[:-2], sheets.shape[-1] // ACROSS
    split = sheets.reshape(*others, ACROSS, size, ACROSS, size)
    return np.moveaxis(split, (-4, -2), (0, 1)).reshape(TILES, *others, size, size)


def seamless(anatomy: Floats) -> Floats:
    """Take [..., y, x] with `FADE` more pixels on each side than a tile, and blend those in at the opposite side."""
    rising = ((np.arange(2 * FADE) + 0.5) / (2 * FADE)).astype(np.float32)
    for _ in range(2):
        seam = anatomy[..., : 2 * FADE] * rising + anatomy[..., -2 * FADE :] * rising[::-1]
        parts = seam[..., FADE:], anatomy[..., 2 * FADE : -2 * FADE], seam[..., :FADE]
        anatomy = np.concatenate(parts, -1).swapaxes(-2, -1)
    return anatomy


def tile_size(radius: int, blur: float, least: int) -> int:
    """In pixels: room for a lesion and its surroundings, or for what a blur of this sigma spreads it over."""
    return max(least, 8 * math.ceil(max(2 * radius + 14, math.hypot(2.3 * radius, 6 * blur)) / 8))
