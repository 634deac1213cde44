"""The errors that TaskDenoise raises on purpose."""


class InputError(ValueError):
    """Something the user can mend. The message names the cause and the way out."""
