"""Refusing a scan that was already denoised. Needs no torch.

Its noise is low, and a lesion that is put in afterwards keeps the contrast that the denoiser would have taken.
"""

from pathlib import Path
from typing import NoReturn

from taskdenoise.core.errors import InputError
from taskdenoise.core.volume import Volume

_WAY_OUT = (
    "A lesion put in now would keep the contrast that the denoiser takes, and look far easier to detect than it is. "
    "Evaluate the original scan, and name that denoiser to compare with"
)


def refuse_output(name: str) -> NoReturn:
    raise InputError(
        f"{name} was made by TaskDenoise. A lesion put in now would keep the contrast that denoising takes, and look "
        "far easier to detect than it is. Evaluate the original scan, which scores it with and without denoising."
    )


def check_not_ours(volume: Volume, source: object) -> None:
    """Take a volume and what it was read from."""
    from taskdenoise.io.dicom_tags import Tags, read_header
    from taskdenoise.io.volume_files import is_our_volume

    if volume.sources:
        if "by TaskDenoise" in Tags.of_file(read_header(volume.sources[0].path)).text("DerivationDescription"):
            refuse_output(volume.name)
    elif isinstance(source, Path) and is_our_volume(source):
        refuse_output(volume.name)


def check_noise_is_original(measured: object, name: str) -> None:
    pass
