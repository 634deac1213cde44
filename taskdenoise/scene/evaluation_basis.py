"""What an evaluation was computed on, so that its verdict is never shown for anything else."""

import json
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from taskdenoise.scene import Node
from taskdenoise.scene.digests import digest
from taskdenoise.scene.freshness import Companions, volumes_read
from taskdenoise.scene.lesions import lesion_settings, voxel_of
from taskdenoise.scene.points import placed_points
from taskdenoise.scene.volumes import ijk_to_ras

_STORED = "TaskDenoise.EvaluatedOn"


@dataclass(frozen=True, eq=False)
class Basis:
    scan: str
    lesions: list[list[Any]]
    """The name and the settings of each."""
    millimetres: list[float]
    """The voxels' size, then the centre of each lesion's voxel. Indices may change when a scene is reopened."""

    @classmethod
    def of(cls, source: Node, companions: Companions, markups: Node | None) -> "Basis":
        lesions, millimetres = [], list(source.GetSpacing())
        for point in placed_points(markups):
            assert markups
            lesions.append([markups.GetNthControlPointLabel(point), lesion_settings(markups, point)])
            millimetres += (ijk_to_ras(source)[:3] @ [*voxel_of(source, markups, point)[::-1], 1]).tolist()
        return cls(digest(volumes_read(source, companions)), lesions, millimetres)

    @classmethod
    def stored_in(cls, table: Node) -> "Basis | None":
        return cls(**json.loads(text)) if (text := table.GetAttribute(_STORED)) else None

    def store_in(self, table: Node) -> None:
        table.SetAttribute(_STORED, json.dumps(asdict(self)))

    def is_same(self, other: "Basis") -> bool:
        same_lesions = (self.scan, self.lesions) == (other.scan, other.lesions)
        return same_lesions and np.allclose(self.millimetres, other.millimetres, rtol=1e-5, atol=1e-4)
