"""The base of all settings, and how overrides are merged into them and checked."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from ssal_cli.common.errors import UsageError, unknown

Fraction = Annotated[float, Field(ge=0, le=1)]
Rate = Annotated[float, Field(ge=0, lt=1)]
Weight = Annotated[float, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(ge=1)]
NonNegative = Annotated[int, Field(ge=0)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


S = TypeVar("S", bound=Settings)


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested tables as dotted keys, the form in which overrides are merged."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return flat


def keys_of(model: type[Settings], prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Settings):
            yield from keys_of(field.annotation, f"{prefix}{name}.")
        else:
            yield prefix + name


def checked(kind: Any, **named: Any) -> Any:
    """The one named value as that type, or an error that names it. Every range check goes through here."""
    ((name, value),) = named.items()
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        raise UsageError(f"{name} cannot be {value!r}: {error.errors()[0]['msg']}.") from None


def validate(model: type[S], values: Mapping[str, Any]) -> S:
    """Build settings from dotted keys, or name the key that is wrong."""
    valid = list(keys_of(model))
    nested: dict[str, Any] = {}
    for key, value in values.items():
        if key not in valid:
            raise unknown("setting", key, valid)
        *tables, name = key.split(".")
        table = nested
        for each in tables:
            table = table.setdefault(each, {})
        table[name] = value
    try:
        return model.model_validate(nested)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        raise UsageError(f"Setting {key} cannot be {problem['input']!r}: {problem['msg']}.") from None
