"""The types of single values in a declaration."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    WithJsonSchema,
    model_validator,
)
from pydantic.fields import FieldInfo

from flyte_fleet.documents.limits import MAX_DEPTH
from flyte_fleet.documents.secrets import MASK
from flyte_fleet.findings import KeyPath
from flyte_fleet.kube.names import dns_label_problem, label_key_problem, label_value_problem
from flyte_fleet.kube.quantity import Quantity
from flyte_fleet.kube.taints import Taint


@dataclass(frozen=True, eq=False)
class Deferred:
    """A Pulumi Output or secret. The plan carries it to the resources and never looks inside."""

    value: Any = field(default=None, repr=False)


@dataclass(frozen=True)
class DeferredText:
    """Text with a Deferred in it. Its parts are joined once all are known."""

    parts: tuple[str | Deferred, ...]


def mask_deferred(data: Any) -> Any:
    """Return a copy of the data with MASK in place of each Deferred, also inside text."""
    if isinstance(data, dict):
        return {key: mask_deferred(item) for key, item in data.items()}
    if isinstance(data, list):
        return [mask_deferred(item) for item in data]
    if isinstance(data, DeferredText):
        return "".join(map(mask_deferred, data.parts))
    return MASK if isinstance(data, Deferred) else data


def deferred_paths(data: object, path: KeyPath = ()) -> Iterator[KeyPath]:
    if isinstance(data, Deferred):
        yield path
    elif isinstance(data, Mapping | list | tuple) and len(path) < MAX_DEPTH:
        for step, item in data.items() if isinstance(data, Mapping) else enumerate(data):
            yield from deferred_paths(item, (*path, step))


class Invalid(ValueError):
    def __init__(self, message: str, fix: str) -> None:
        super().__init__(message)
        self.fix = fix


class SpecModel(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        strict=True,
        hide_input_in_errors=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: object) -> object:
        """A key with nothing after it is as good as absent."""
        if not isinstance(data, dict):
            return {} if data is None else data
        return {name: value for name, value in data.items() if value is not None or name not in cls.known_keys()}

    @classmethod
    def known_keys(cls) -> dict[str, FieldInfo]:
        return {info.alias or name: info for name, info in cls.model_fields.items()}


def _text_or_deferred(value: object) -> str | Deferred:
    if isinstance(value, Deferred) or (isinstance(value, str) and value):
        return value
    raise Invalid("this must be text, and not empty", "Write it in quotes.")


def _texts_or_deferred(value: object) -> tuple[str | Deferred, ...] | Deferred:
    return value if isinstance(value, Deferred) else tuple(map(_text_or_deferred, _as_list(value)))


def _as_list(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _as_text(value: object) -> object:
    """An unquoted `true` or `4` where only text makes sense."""
    return str(value).lower() if isinstance(value, bool | int) else value


def _as_count(value: object) -> object:
    """Pulumi's engine hands whole numbers over as floats, and `pulumi config set` may write them as text."""
    is_whole = isinstance(value, float) and value.is_integer()
    return int(value) if is_whole or (isinstance(value, str) and value.isdecimal() and len(value) < 10) else value  # type: ignore[call-overload]


def _quantity(value: object) -> Quantity:
    quantity = Quantity.parse(value)
    if quantity.nanos < 0:
        raise Invalid("a quantity cannot be negative", "Drop the sign.")
    return quantity


def _taint(value: object) -> Taint:
    if isinstance(value, dict) and set(value) <= set(Taint._fields):
        value = str(Taint(**{name: str(_as_text(part)) for name, part in ({"key": ""} | value).items()}))
    if not isinstance(value, str):
        raise Invalid("this is not a taint", 'Write it in quotes, as "key=value:NoSchedule".')
    return Taint.parse(value)


def _checked(what: str, problem_of: Callable[[str], str | None]) -> AfterValidator:
    def check(text: str) -> str:
        if problem := problem_of(text):
            raise Invalid(f"the {what} {text[:80]!r} {problem}", f"Choose another {what}.")
        return text

    return AfterValidator(check)


_TEXT = {"type": "string"}
_SECRET = {"type": "object", "properties": {"secure": _TEXT}, "required": ["secure"]}
_SCALAR = {"type": ["string", "number", "boolean"]}

Text = Annotated[str, Field(min_length=1)]
Count = Annotated[int, Field(ge=0, le=10**6), BeforeValidator(_as_count)]
OneOrMany = BeforeValidator(_as_list)
Input = Annotated[str | Deferred, PlainValidator(_text_or_deferred), WithJsonSchema({"anyOf": [_TEXT, _SECRET]})]
Inputs = Annotated[
    tuple[str | Deferred, ...] | Deferred,
    PlainValidator(_texts_or_deferred),
    WithJsonSchema({"anyOf": [_TEXT, _SECRET, {"type": "array"}]}),
]
QuantityText = Annotated[Quantity, PlainValidator(_quantity), WithJsonSchema({"type": ["string", "number"]})]
TaintText = Annotated[Taint, PlainValidator(_taint), WithJsonSchema({"type": ["string", "object"]})]
ScalarText = Annotated[str, BeforeValidator(_as_text), WithJsonSchema(_SCALAR)]
Name = Annotated[str, _checked("name", dns_label_problem)]
LabelKey = Annotated[str, _checked("label key", label_key_problem)]
LabelValue = Annotated[ScalarText, _checked("label value", label_value_problem)]
