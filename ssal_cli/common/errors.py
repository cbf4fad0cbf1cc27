"""Expected failures. The command line prints them without a traceback."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches

OUT_OF_MEMORY = (
    "Out of memory. Lower --image-size, use a smaller --backbone or --device cpu, or start a project with a "
    "smaller --pool-size."
)
ALLOCATION_FAILED = ("can't allocate memory", "out of memory", "_ALLOC_FAILED")
"""How torch says so on a CPU, and how CUDA and its libraries do."""
WAYS_OUT: dict[int | None, str] = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT), "Free some space, and run the command again."),
    **dict.fromkeys((errno.EACCES, errno.EPERM, errno.EROFS), "Get access to it, or use another folder."),
    errno.ENOLCK: "Use a file system that has locks.",
}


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


def out_of_memory(error: BaseException) -> bool:
    """By the text, because torch's class cannot be had without importing torch, and is not always used."""
    in_torch = isinstance(error, RuntimeError) and any(text in str(error) for text in ALLOCATION_FAILED)
    return in_torch or isinstance(error, MemoryError)


def explain(error: BaseException) -> SsalError | None:
    """What to tell the user, or None for a bug, which needs its traceback."""
    if isinstance(error, SsalError):
        return error
    if isinstance(error, OSError):
        cause = f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}."
        advice = [WAYS_OUT.get(error.errno), *getattr(error, "__notes__", ())]
        return SsalError(" ".join([cause, *filter(None, advice)]))
    return SsalError(OUT_OF_MEMORY) if out_of_memory(error) else None


def unknown(kind: str, name: str, valid: Iterable[str]) -> UsageError:
    """The error for a name that is not among the valid ones, with the nearest that is."""
    valid = list(valid)
    qualified = [each for each in valid if each.endswith(f".{name}")]
    nearest = qualified or get_close_matches(name.lower(), valid, n=1, cutoff=0.4)
    hint = (
        f"Did you mean {' or '.join(map(repr, nearest))}?" if nearest else f"Choose from: {', '.join(valid)}."
    )
    return UsageError(f"Unknown {kind} {name!r}. {hint}")
