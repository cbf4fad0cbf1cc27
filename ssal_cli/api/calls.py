"""What every call of the API does around its work."""

from collections.abc import Callable, Mapping
from functools import wraps
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from pydantic import ConfigDict, InstanceOf, ValidationError, validate_call

from ssal_cli import methods, strategies
from ssal_cli.common.errors import UsageError, explain
from ssal_cli.common.settings import flatten
from ssal_cli.compute.host import left_as_found
from ssal_cli.config.overrides import Purpose, gather
from ssal_cli.encoders.choose import backbone_name

if TYPE_CHECKING:
    Location = str | PathLike[str]
else:
    Location = str | InstanceOf[PathLike]
Result = Mapping[str, Any]
"""The dictionary that the command prints with `--json`."""

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")
CHECKING = ConfigDict(arbitrary_types_allowed=True, defer_build=True)


def public(call: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Check the arguments by their annotations, raise ssal's errors, and leave the process as it was."""
    checked_call = validate_call(config=CHECKING)(call)

    @wraps(call)
    def guarded(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        try:
            with left_as_found():
                return checked_call(*arguments, **keywords)
        except ValidationError as error:
            if error.title not in (call.__name__, call.__qualname__):
                raise
            raise _wrong_argument(call, error) from None
        except (OSError, MemoryError, RuntimeError) as error:
            if known := explain(error):
                raise known from error
            raise

    return guarded


def _wrong_argument(call: Callable[..., Any], error: ValidationError) -> UsageError:
    problem, names = error.errors()[0], call.__code__.co_varnames[: call.__code__.co_argcount]
    place = problem["loc"][0]
    name = names[place] if isinstance(place, int) and place < len(names) else place
    given = "" if problem["type"].startswith("missing") else f" cannot be {problem['input']!r:.80}"
    return UsageError(f"{call.__qualname__}: argument {name}{given}: {problem['msg']}.")


def path_of(location: Location) -> Path:
    return Path(location).expanduser()


def overrides_of(settings: Mapping[str, Any], purpose: Purpose) -> dict[str, Any]:
    """Keywords as dotted keys over those of the file `config`, with objects replaced by names for them."""
    given = flatten(settings)
    file = given.pop("config", None)
    if not isinstance(file, str | PathLike | None):
        raise UsageError(f"config must be the path of a file, not {file!r:.80}.")
    given = {key: str(path_of(each)) if isinstance(each, PathLike) else each for key, each in given.items()}
    for key, registry in (("ssl", methods.REGISTRY), ("strategy", strategies.REGISTRY)):
        if (chosen := given.pop(key, None)) is not None:
            given[key] = registry.name_of(chosen)
    if "backbone" in given:
        given["backbone"] = backbone_name(given["backbone"])
    return gather(path_of(file) if file else None, (), {}, purpose) | given
