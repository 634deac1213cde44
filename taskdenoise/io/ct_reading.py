"""Accepting a volume as CT."""

from dataclasses import replace

from taskdenoise.core.volume import Volume
from taskdenoise.ct.hounsfield import check_modality, check_volume


def checked_ct(volume: Volume, *, assume_hu: bool = False) -> Volume:
    check_modality(volume.modality, volume.name)
    check_volume(volume.voxels, volume.name, assume_hu=assume_hu)
    return replace(volume, modality="CT")
