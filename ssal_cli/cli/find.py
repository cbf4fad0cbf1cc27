"""`find`."""


def find() -> None:
    """Not written yet."""
    raise NotImplementedError
