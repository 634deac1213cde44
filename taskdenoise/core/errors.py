"""The errors that TaskDenoise raises on purpose, in the words of the interface that shows them."""

import re
from typing import Literal

type Interface = Literal["python", "cli", "panel"]

_START, _VALUE, _END = "\ufdd0", "\ufdd1", "\ufdd2"  # noncharacters, which Unicode keeps for a program's own use
_MENTION = re.compile(f"{_START}(\\w+)(?:{_VALUE}(.*?))?{_END}")
_PANEL_LABELS = {
    "assume_hu": "Values are HU",
    "not_hu": "Values are not HU",
    "axes": "Array axes",
    "domain": "Array holds",
    "variable": "Array name",
    "assume_original": "Scan is not denoised",
    "noise_factor": "use ...%",
    "slice_thickness_mm": "Slice thickness",
    "spacing": "Array spacing",
}
"""Where a control's label is not simply the option's name."""


class InputError(ValueError):
    """Something the user can mend. The message names the cause and the way out."""

    def __str__(self) -> str:
        return worded(super().__str__(), "python")


def option(name: str, value: object = None) -> str:
    """Name an option, and perhaps a value for it, inside the message of an `InputError`.

    `option("axes", "z,y,x")` reads `axes="z,y,x"` in Python, `--axes z,y,x` in a shell and `"Array axes" set to z,y,x`
    in a panel. The value True stands for a flag or a tick box.
    """
    return f"{_START}{name}{'' if value is None else f'{_VALUE}{value}'}{_END}"


def explain(error: Exception, interface: Interface = "panel") -> str:
    """Return a message for the user that names the cause."""
    if isinstance(error, MemoryError) or "DefaultCPUAllocator" in str(error):
        return "Out of memory. Close other programs, or crop the volume."
    if isinstance(error, InputError):
        return worded(ValueError.__str__(error), interface)
    return str(error) if isinstance(error, OSError) else f"{type(error).__name__}: {error}"


def missing_module(error: BaseException | None) -> str | None:
    """Return the module whose absence caused an error, if that is the cause."""
    if isinstance(error, ModuleNotFoundError):
        return error.name
    return missing_module(error.__cause__) if error else None


def worded(message: str, interface: Interface) -> str:
    """Spell the options that a message names as that interface does."""

    def words(mention: re.Match[str]) -> str:
        name, value = mention.groups()
        if interface == "python":
            is_text = value and not re.fullmatch(r"True|-?[\d.]+", value)
            return f'{name}="{value}"' if is_text else f"{name}={value or ''}"
        if interface == "cli":
            return f"--{name.replace('_', '-')}" + ("" if value in (None, "True") else f" {value}")
        label = _PANEL_LABELS.get(name, name.replace("_", " ").capitalize())
        return f'"{label}"' + ("" if value in (None, "True") else f" set to {value}")

    return _MENTION.sub(words, message)
