"""`goal`."""


def goal() -> None:
    """Not written yet."""
    raise NotImplementedError
