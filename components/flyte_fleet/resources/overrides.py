"""Checks a pool's `overrides` against the SDK's Args classes, and merges them into the fleet's arguments."""

from __future__ import annotations

import copy
import inspect
import sys
import types
from collections.abc import Awaitable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ForwardRef, TypeVar, Union, get_args, get_origin

import pulumi

from flyte_fleet.clouds.overrides import fold
from flyte_fleet.documents.document import Document
from flyte_fleet.findings import Finding, KeyPath, fault, listed
from flyte_fleet.resources.errors import FleetRunError
from flyte_fleet.spec.fields import Deferred
from flyte_fleet.spec.validation import did_you_mean

Args = TypeVar("Args")

_SCALAR_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text, in quotes"}


@dataclass(frozen=True)
class _ArgumentType:
    """What an argument takes: an Args class, a scalar type, or a list or dict of `item`."""

    type: Any
    item: _ArgumentType | None = None


def _argument_type(annotation: Any, module: types.ModuleType) -> _ArgumentType:
    """Return the type behind `Input` and `Optional`. If it is either text or an enum, return text."""

    def choices(hint: Any) -> Iterator[Any]:
        if isinstance(hint, ForwardRef | str):
            name = hint if isinstance(hint, str) else hint.__forward_arg__
            yield from [getattr(module, name)] if hasattr(module, name) else []
        elif get_origin(hint) in (Union, types.UnionType):
            for choice in get_args(hint):
                yield from choices(choice)
        elif hint is not type(None) and get_origin(hint) not in (Awaitable, pulumi.Output):
            yield hint

    chosen = next(choices(annotation), Any)
    if get_origin(chosen) in (Sequence, Mapping):
        return _ArgumentType(
            list if get_origin(chosen) is Sequence else dict, _argument_type(get_args(chosen)[-1], module)
        )
    return _ArgumentType(chosen)


def override_faults(args_class: type, overrides: Mapping[str, Any], source: Document, at: KeyPath) -> list[Finding]:
    merger = _Merger(source)
    merger.fields(args_class, None, overrides, at)
    return merger.faults


def with_overrides(args: Args, overrides: Mapping[str, Any], source: Document, at: KeyPath) -> Args:
    """Return the merged arguments. Blocks and maps merge by key, null removes a value, and the rest replaces."""
    merged: Args = (
        _Merger(source, resolves=True).value(_ArgumentType(type(args)), args, overrides, at) if overrides else args
    )
    return merged


class _Merger:
    def __init__(self, source: Document, resolves: bool = False) -> None:
        self._source = source
        self._resolves = resolves
        self.faults: list[Finding] = []

    def _report(self, at: KeyPath, message: str, fix: str) -> None:
        self.faults.append(fault(self._source.where(*at), message, fix))

    def value(self, expected: _ArgumentType, base: Any, given: Any, at: KeyPath) -> Any:
        if isinstance(given, Deferred):
            return (
                given.value.apply(lambda known: self._merge_resolved(expected, base, known, at))
                if self._resolves
                else given
            )
        if given is None or expected.type is Any:
            return given
        if expected.type in _SCALAR_NAMES:
            return self._scalar(expected.type, given, at)
        if expected.type is list and expected.item:
            if isinstance(given, list | tuple):
                return [self.value(expected.item, None, item, (*at, place)) for place, item in enumerate(given)]
            return self._report(at, "the provider takes a list here", "Write it in brackets.")
        if not isinstance(given, Mapping):
            return self._report(at, "the provider takes a map here", "Write it as `key: value` lines.")
        if expected.item:
            entries = {key: self.value(expected.item, None, item, (*at, key)) for key, item in given.items()}
            return {key: item for key, item in {**(base or {}), **entries}.items() if item is not None}
        return self._block(expected.type, base, given, at)

    def _merge_resolved(self, expected: _ArgumentType, base: Any, known: Any, at: KeyPath) -> Any:
        merger = _Merger(self._source)
        merged = merger.value(expected, base, known, at)
        if merger.faults:
            raise FleetRunError(merger.faults)
        return merged

    def _scalar(self, wanted: type, given: Any, at: KeyPath) -> Any:
        # A secret is always text, and an Output's whole number may be a float.
        whole = int(given) if isinstance(given, float) and given.is_integer() else given
        text = str(whole).lower() if isinstance(whole, int) else whole
        if wanted is str and isinstance(text, str):
            return text
        if wanted is bool and text in ("true", "false"):
            return text == "true"
        if wanted is float and isinstance(given, float):
            return given
        if wanted in (int, float) and isinstance(text, str) and text.removeprefix("-").isdecimal():
            return int(text)
        return self._report(at, f"the provider takes {_SCALAR_NAMES[wanted]} here", "Correct the value.")

    def fields(self, args_class: type, base: Any, given: Mapping[str, Any], at: KeyPath) -> dict[str, Any]:
        parameters = inspect.signature(args_class).parameters
        names = {fold(name): name for name in parameters}
        fields = {}
        for key, item in given.items():
            if name := names.get(fold(key)):
                expected = _argument_type(parameters[name].annotation, sys.modules[args_class.__module__])
                fields[name] = self.value(expected, vars(base).get(name) if base else None, item, (*at, key))
            else:
                fix = did_you_mean(str(key), parameters, f"It has {listed(list(parameters), most=12)}.")
                self._report((*at, key), f"the provider's {args_class.__name__} has no argument {key!r}", fix)
        return fields

    def _block(self, args_class: type, base: Any, given: Mapping[str, Any], at: KeyPath) -> Any:
        fields = self.fields(args_class, base, given, at)
        if base is not None:
            merged = copy.copy(base)
            vars(merged).update(fields)
            return merged
        parameters = inspect.signature(args_class).parameters.values()
        if missing := [each.name for each in parameters if each.default is each.empty and each.name not in fields]:
            return self._report(at, f"the provider also needs {listed(missing)} here", "Add what is missing.")
        return args_class(**fields)
