"""`clean`."""


def clean() -> None:
    """Not written yet."""
    raise NotImplementedError
