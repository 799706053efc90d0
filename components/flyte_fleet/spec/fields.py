"""The building blocks of the stack file's model: the type of each value, and the facts that a key can carry."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, model_validator
from pydantic.fields import FieldInfo

from flyte_fleet.documents.document import Json
from flyte_fleet.documents.limits import MAX_DEPTH
from flyte_fleet.documents.secrets import MASK
from flyte_fleet.documents.value_types import type_name
from flyte_fleet.findings import InvalidValue, KeyPath
from flyte_fleet.kube.names import dns_label_problem, label_key_problem, label_value_problem
from flyte_fleet.kube.quantity import Quantity
from flyte_fleet.kube.taints import Taint

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Deferred:
    """A Pulumi Output or secret. The plan passes it on to the resources and never reads its value."""

    value: Any = field(default=None, repr=False)


@dataclass(frozen=True, eq=False)
class Supplied(Deferred):
    """A value that the stack's foundation supplies, such as its `subnets` or its `bucket`."""

    name: str = ""
    # Plain text that changes when the foundation's cluster is replaced. Names are made from it, so a plan knows them.
    cluster_fingerprint: str = ""


@dataclass(frozen=True, eq=False)
class Derived(Deferred):
    """Data that is computed from `value`, a map with Deferreds in it, once all of those are known."""

    compute: Callable[[Any], Any] = field(default=lambda known: known, repr=False)
    # Returns the data with its unknown parts masked. Its argument is that of `mask_deferred`.
    masked: Callable[[bool], Any] = field(default=lambda names_supplied: MASK, repr=False)


@dataclass(frozen=True)
class DeferredText:
    """Text with a Deferred in it. Its parts are joined once all are known."""

    parts: tuple[str | Deferred, ...]


def mask_deferred(data: Any, names_supplied: bool = False) -> Any:
    """Return a copy of the data with MASK in place of each Deferred, also inside text.

    With `names_supplied`, a foundation's value is named for a reader instead, such as `<foundation-bucket>`.
    """
    if isinstance(data, dict):
        return {key: mask_deferred(item, names_supplied) for key, item in data.items()}
    if isinstance(data, list):
        return [mask_deferred(item, names_supplied) for item in data]
    if isinstance(data, DeferredText):
        return "".join(mask_deferred(part, names_supplied) for part in data.parts)
    if isinstance(data, Derived):
        return data.masked(names_supplied)
    if names_supplied and isinstance(data, Supplied):
        return f"<foundation-{data.name.replace('_', '-')}>"
    return MASK if isinstance(data, Deferred) else data


def deferred_paths(data: object, path: KeyPath = ()) -> Iterator[KeyPath]:
    """Yield the path of each Deferred in the data."""
    if isinstance(data, Deferred):
        yield path
    elif isinstance(data, Mapping | list | tuple) and len(path) < MAX_DEPTH:
        for step, item in data.items() if isinstance(data, Mapping) else enumerate(data):
            yield from deferred_paths(item, (*path, step))


class Required:
    """Marks a key that must be set. `fix` tells a user who left it out what to write.

    Pydantic is not told, so that a section with one missing or invalid key can still be checked for other errors.
    """

    def __init__(self, fix: str) -> None:
        self.fix = fix


class MayBeSecret:
    """Marks a key that may hold secrets and Outputs. The check reads every other key, so those must be plain."""


class Accepts:
    """Says what a user may write, where that differs from the type that the value is parsed into.

    `python` is the annotation in `FleetArgs`, and `json` is the JSON Schema.
    """

    def __init__(self, python: str, json: Json) -> None:
        self.python = python
        self.json = json

    def __get_pydantic_json_schema__(self, *_: object) -> Json:
        return deepcopy(self.json)


def key(description: str, default: Any = None, alias: str | None = None, noun: str | None = None) -> Any:
    """Declare a key. Editors show its description, both in the stack file and in Python.

    `alias` is the name that users write, if it is not the attribute's. `noun` is what a message calls a wrong choice.
    """
    return Field(default, description=description, alias=alias, title=noun)


class SpecModel(BaseModel):
    """A map of the stack file with a fixed set of keys."""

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
        """Treat a key that has no value as absent."""
        if not isinstance(data, dict):
            return {} if data is None else data
        return {name: value for name, value in data.items() if value is not None or name not in cls.known_keys()}

    @classmethod
    @cache
    def known_keys(cls) -> Mapping[str, Key]:
        """Return the model's keys, by the names that users write."""
        return {info.alias or name: Key(name, info) for name, info in cls.model_fields.items()}

    @classmethod
    def nested_models(cls) -> list[type[SpecModel]]:
        """Return the models below this one, each after those that it contains."""
        inner = [found.model for found in cls.known_keys().values() if found.model]
        return list(dict.fromkeys(each for model in inner for each in (*model.nested_models(), model)))

    @classmethod
    def keys_along(cls, path: KeyPath) -> Iterator[Key]:
        """Yield each declared key on a path. Names that the user chose and list positions are skipped."""
        steps, model = iter(path), cls
        for step in steps:
            if (found := model.known_keys().get(str(step))) is None:
                return
            yield found
            if found.model is None:
                return
            model = found.model
            if found.is_collection:
                next(steps, None)

    @classmethod
    def may_be_secret(cls, path: KeyPath) -> bool:
        """Return whether the value at this path may be a secret or an Output."""
        return any(found.marker(MayBeSecret) for found in cls.keys_along(path))


class Key:
    """What a model's field says about one key."""

    def __init__(self, attribute: str, info: FieldInfo) -> None:
        self.attribute = attribute
        self.name = info.alias or attribute
        self.info = info
        self._parts = (*info.metadata, *_parts_of(info.annotation))
        # The model of the key's value, or of each item if the value is a map or a list of models.
        self.model: type[SpecModel] | None = next(filter(_is_model, self._parts), None)
        self.is_collection = get_origin(info.annotation) in (dict, list)

    def marker(self, kind: type[T]) -> T | None:
        """Return the marker of this class in the key's annotation, if it has one."""
        return next((part for part in self._parts if isinstance(part, kind)), None)

    @property
    def choices(self) -> list[str]:
        """Return the values that the key can have, if it has a fixed set of them."""
        return [choice for part in self._parts if get_origin(part) is Literal for choice in get_args(part) if choice]

    @property
    def is_required(self) -> bool:
        """Return whether the key is marked as required, or is a section that cannot be left out."""
        always_there = self.model if self.info.default_factory else None
        inner = always_there.known_keys().values() if always_there else ()
        return self.marker(Required) is not None or any(found.is_required for found in inner)


def _parts_of(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from _parts_of(argument)


def _is_model(part: Any) -> bool:
    return isinstance(part, type) and not get_args(part) and issubclass(part, SpecModel)


def _text_or_deferred(value: object) -> str | Deferred:
    if isinstance(value, Deferred) or (isinstance(value, str) and value):
        return value
    if value == "":
        raise InvalidValue("this value is empty", "Give it a value, or remove the key.")
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    fix = "Write it in quotes." if is_number else "Write the id or the name itself, or remove the key."
    raise InvalidValue(f"this must be text, but is {type_name(value)}", fix)


def _texts_or_deferred(value: object) -> tuple[str | Deferred, ...] | Deferred:
    return value if isinstance(value, Deferred) else tuple(map(_text_or_deferred, _as_list(value)))


def _as_list(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _as_text(value: object) -> object:
    """Turn an unquoted `true` or `4` into text."""
    return str(value).lower() if isinstance(value, bool | int) else value


def _as_count(value: object) -> object:
    """Accept a whole number as a float, which Pulumi's engine sends, or as text, which `pulumi config set` writes."""
    is_whole = isinstance(value, float) and value.is_integer()
    return int(value) if is_whole or (isinstance(value, str) and value.isdecimal() and len(value) < 10) else value  # type: ignore[call-overload]


def _taint(value: object) -> Taint:
    if isinstance(value, dict) and set(value) <= set(Taint._fields):
        value = str(Taint(**{name: str(_as_text(part)) for name, part in ({"key": ""} | value).items()}))
    if not isinstance(value, str):
        raise InvalidValue("this is not a taint", 'Write it in quotes, as "key=value:NoSchedule".')
    return Taint.parse(value)


def _checked(what: str, problem_of: Callable[[str], str | None]) -> AfterValidator:
    def check(text: str) -> str:
        if problem := problem_of(text):
            raise InvalidValue(f"the {what} {text[:80]!r} {problem}", f"Choose another {what}.")
        return text

    return AfterValidator(check)


_TEXT = {"type": "string"}
_SECRET = {"type": "object", "properties": {"secure": _TEXT}, "required": ["secure"]}

Text = Annotated[str, Field(min_length=1)]
Count = Annotated[int, Field(ge=0, le=10**6), BeforeValidator(_as_count)]
# Lets a user write one item in place of a list of one.
OneOrMany = BeforeValidator(_as_list)
Input = Annotated[
    str | Deferred, PlainValidator(_text_or_deferred), MayBeSecret(), Accepts("Input[str]", {"anyOf": [_TEXT, _SECRET]})
]
Inputs = Annotated[
    tuple[str | Deferred, ...] | Deferred,
    PlainValidator(_texts_or_deferred),
    MayBeSecret(),
    Accepts("Input[Sequence[Input[str]]]", {"anyOf": [_TEXT, _SECRET, {"type": "array"}]}),
]
QuantityText = Annotated[
    Quantity, PlainValidator(Quantity.parse_amount), Accepts("str | float", {"type": ["string", "number"]})
]
# A bare number would count bytes, which nobody means, so the Python type asks for text with a unit.
SizeText = Annotated[Quantity, PlainValidator(Quantity.parse_amount), Accepts("str", {"type": ["string", "number"]})]
TaintText = Annotated[Taint, PlainValidator(_taint), Accepts("str", {"type": ["string", "object"]})]
# Text that YAML may have read as a number or a boolean.
ScalarText = Annotated[str, BeforeValidator(_as_text), Accepts("str", {"type": ["string", "number", "boolean"]})]
Name = Annotated[str, _checked("name", dns_label_problem)]
LabelKey = Annotated[str, _checked("label key", label_key_problem)]
LabelValue = Annotated[ScalarText, _checked("label value", label_value_problem)]
