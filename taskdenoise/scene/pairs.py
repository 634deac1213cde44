"""A real and an imaginary image, turned into the magnitude and the phase that the views can show."""

import numpy as np
from slicer.i18n import tr as _

from taskdenoise.core.errors import InputError
from taskdenoise.mri.checks import check_partners
from taskdenoise.mri.sources import with_imaginary
from taskdenoise.scene import Node
from taskdenoise.scene.outputs import fill_like, output_class, output_node
from taskdenoise.scene.sequences import frames_of
from taskdenoise.scene.volumes import magnitude_window, volume_of


def join_pair(real: Node, imaginary: Node) -> tuple[Node, Node]:
    """Take and return two volumes, or two sequences."""
    reals, imaginaries = frames_of(real), frames_of(imaginary)
    if len(reals) != len(imaginaries):
        message = _('"{name}" must have {count} frames, as the real part has.')
        raise InputError(message.format(name=imaginary.GetName(), count=len(reals)))
    magnitudes, phases = [], []
    for first, second in zip(map(volume_of, reals), map(volume_of, imaginaries), strict=True):
        check_partners(first, second, "imaginary")
        joined = with_imaginary(first.voxels, second.voxels, first.name)
        magnitudes.append(np.abs(joined))
        phases.append(np.angle(joined))
    magnitude, phase = (output_node(real, role, output_class(real)) for role in ("magnitude", "phase"))
    fill_like(magnitude, real, magnitudes, "magnitude", magnitude_window(magnitudes[0]))
    fill_like(phase, real, phases, "phase", (2 * np.pi, 0.0))
    return magnitude, phase
