"""Expected failures. The command line prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class SsalError(Exception):
    """A failure whose message gives the cause and the way out."""

    exit_status = 1


class UsageError(SsalError):
    """A mistake in the call or in its input."""

    exit_status = 2


class Interrupted(SsalError):
    """Stopped by a signal, after saving."""

    def __init__(self, message: str, signal: int) -> None:
        super().__init__(message)
        self.exit_status = 128 + signal


def unknown(kind: str, name: str, valid: Iterable[str]) -> UsageError:
    """The error for a name that is not among the valid ones, with the nearest that is."""
    valid = list(valid)
    qualified = [each for each in valid if each.endswith(f".{name}")]
    nearest = qualified or get_close_matches(name.lower(), valid, n=1, cutoff=0.4)
    hint = (
        f"Did you mean {' or '.join(map(repr, nearest))}?" if nearest else f"Choose from: {', '.join(valid)}."
    )
    return UsageError(f"Unknown {kind} {name!r}. {hint}")
