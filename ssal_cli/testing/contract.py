"""How a check says what was broken."""

from collections.abc import Iterator
from contextlib import contextmanager


class BrokenContract(AssertionError):
    """Its message is the rule, and its cause is what happened instead."""


@contextmanager
def rule(text: str) -> Iterator[None]:
    """Any failure inside breaks this rule."""
    try:
        yield
    except Exception as error:
        raise BrokenContract(f"{text} ({type(error).__name__}: {error})") from error


def require(holds: object, otherwise: str) -> None:
    """Unlike `assert`, it survives `python -O`."""
    if not holds:
        raise AssertionError(otherwise)
