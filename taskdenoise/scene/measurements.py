"""Measuring volume nodes. The results are kept in a table node, together with what they were measured on."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import slicer
from scipy import ndimage
from slicer.i18n import tr as _

from taskdenoise.core.errors import InputError
from taskdenoise.measurement.api import request_for
from taskdenoise.measurement.job import Job
from taskdenoise.measurement.request import Insert, Request
from taskdenoise.measurement.results import Measurement, Number
from taskdenoise.scene import Node, charts, segments, sequences
from taskdenoise.scene.digests import digest, digest_in_steps
from taskdenoise.scene.lesions import lesion_settings
from taskdenoise.scene.outputs import find_output, output_node
from taskdenoise.scene.points import placed_points
from taskdenoise.scene.volumes import fingerprint, ijk_to_ras, volume_of, world_to_voxel

_ROLE, _TABLE = "measurements", "vtkMRMLTableNode"
_STORED, _BASIS = "TaskDenoise.Measurement", "TaskDenoise.MeasuredOn"


@dataclass(frozen=True)
class Selection:
    """The arguments of `td.measure`, as nodes. A sequence, or the volume that shows one, stands for all its frames."""

    images: Sequence[Node]
    absent: Sequence[Node] = ()
    truth: Node | None = None
    inserts: Node | None = None
    noise_at: Node | None = None
    reference: Node | None = None
    mask: Node | None = None
    noise_size: int | None = None
    slices: Sequence[int] | None = None
    observer: str = "npw"
    lcd_ct: bool = False

    def steps(self, owner: Node) -> Iterator[None]:
        """Measure, and fill the owner's table."""
        job = Job(self._request())
        yield from digest_in_steps(self._volumes())
        basis = self.basis()
        yield from job.steps()
        table, rows = output_node(owner, _ROLE, _TABLE), list(job.measurement.numbers())
        with slicer.util.NodeModify(table):
            charts.fill_table(table, dict(zip(Number._fields, zip(*rows, strict=True), strict=True)))
            table.SetAttribute(_STORED, job.measurement.to_json())
            table.SetAttribute(_BASIS, json.dumps(basis))

    def state(self) -> list[object]:
        """A quick value that changes whenever the results would."""
        volumes = [fingerprint(node) for node in self._volumes()]
        return [self, volumes, self.mask and _changed_at(self.mask), self._points()]

    def basis(self) -> dict[str, Any]:
        """What the results depend on, in a form that outlasts a saved scene."""
        groups = [_frames(self.images), _frames(self.absent), *([each] * bool(each) for each in self._others())]
        first, (names, places) = _shown(self.images[0]), self._points()
        options = [self.noise_size, self.slices and list(map(int, self.slices)), self.observer, self.lcd_ct, names]
        if self.mask:  # its size and its centre do not depend on which way the slices run
            mask = segments.mask_of(self.mask, None, first)
            options.append(int(np.count_nonzero(mask)))
            places.append(_millimetres(first, ndimage.center_of_mass(mask)))
        lengths = [*first.GetSpacing(), *np.ravel(places).tolist()]
        return {"same": [list(map(digest, groups)), options], "millimetres": lengths}

    def _request(self) -> Request:
        scans, absent = ([volume_of(node) for node in _frames(group)] for group in (self.images, self.absent))
        first, (truth, reference) = _shown(self.images[0]), (each and volume_of(each) for each in self._others())
        if self.reference and self.reference.GetTransformNodeID() != first.GetTransformNodeID():
            message = _("{name} lies under another transform than {first}. Resample it on that scan first.")
            raise InputError(message.format(name=f'"{self.reference.GetName()}"', first=scans[0].name))
        inserts = [
            Insert(at, settings.get("diameter_mm"), settings.get("contrast"), name)
            for name, settings, at in _placed(self.inserts, first)
        ]
        return request_for(
            scans,
            absent,
            truth=truth,
            reference=reference,
            mask=self.mask and replace(scans[0], voxels=segments.mask_of(self.mask, None, first)),
            inserts=inserts,
            noise_at=[at for *_others, at in _placed(self.noise_at, first)],
            **{name: getattr(self, name) for name in ("noise_size", "slices", "observer", "lcd_ct")},
        )

    def _others(self) -> tuple[Node | None, Node | None]:
        return self.truth, self.reference

    def _volumes(self) -> list[Node]:
        return [*_frames([*self.images, *self.absent]), *filter(None, self._others())]

    def _points(self) -> tuple[list[Any], list[list[float]]]:
        """Return the names and settings of the points, and their places in the first scan's coordinates."""
        first = _shown(self.images[0])
        groups = [_placed(markups, first) for markups in (self.inserts, self.noise_at)]
        places = [_millimetres(first, at) for group in groups for *_others, at in group]
        return [[[name, settings] for name, settings, _at in group] for group in groups], places


def measure(selection: Selection) -> Node:
    if not selection.images:
        raise InputError(_("Give at least one volume to measure."))
    for _step in selection.steps(owner := selection.images[0]):
        pass
    return find_table(owner)


def find_table(owner: Node | None) -> Node | None:
    return owner and find_output(owner, _ROLE, _TABLE)


def stored_in(table: Node) -> Measurement:
    if not (hasattr(table, "GetAttribute") and (text := table.GetAttribute(_STORED))):
        raise InputError(_("Give a table that measure returned."))
    return Measurement.from_json(text)


def describes(table: Node, selection: Selection) -> bool:
    then, now = json.loads(table.GetAttribute(_BASIS) or "{}"), selection.basis()
    return then.get("same") == now["same"] and np.allclose(then["millimetres"], now["millimetres"], 1e-5, 1e-3)


def _frames(nodes: Sequence[Node]) -> list[Node]:
    behind = (sequences.sequence_behind(node) if hasattr(node, "IsA") else None for node in nodes)
    return [frame for node, whole in zip(nodes, behind, strict=True) for frame in sequences.frames_of(whole or node)]


def _changed_at(mask: Node) -> object:
    if mask.IsA("vtkMRMLVolumeNode"):
        return fingerprint(mask)
    images = [mask.GetBinaryLabelmapInternalRepresentation(key) for key in segments.segments_in(mask)]
    return [image and image.GetMTime() for image in images], mask.GetTransformNodeID()


def _shown(node: Node) -> Node:
    """The frames of a sequence lie outside the scene, and know nothing of its transforms."""
    return (sequences.is_sequence(node) and sequences.proxy_of(node)) or sequences.frames_of(node)[0]


def _millimetres(scan: Node, index: Sequence[float]) -> list[float]:
    return list((ijk_to_ras(scan)[:3] @ [*index[::-1], 1]).tolist())


def _placed(markups: Node | None, scan: Node) -> list[tuple[str, dict[str, Any], list[float]]]:
    """Return each point's name, settings and index in the scan."""
    if markups is None:
        return []
    if not (hasattr(markups, "IsA") and markups.IsA("vtkMRMLMarkupsNode")):
        raise InputError(_("Give the places as the points of a markups node."))
    return [
        (
            markups.GetNthControlPointLabel(point),
            lesion_settings(markups, point),
            world_to_voxel(scan, tuple(markups.GetNthControlPointPositionWorld(point))).tolist(),
        )
        for point in placed_points(markups)
    ]
