"""The errors that TaskDenoise raises on purpose."""


class InputError(ValueError):
    """Something the user can mend. The message names the cause and the way out."""


def explain(error: Exception) -> str:
    """Return a message for the user that names the cause."""
    if isinstance(error, MemoryError) or "DefaultCPUAllocator" in str(error):
        return "Out of memory. Close other programs, or crop the volume."
    return str(error) if isinstance(error, InputError | OSError) else f"{type(error).__name__}: {error}"
