"""Converts between Pulumi's Outputs and `Deferred`, which stands for an Output in code that cannot import Pulumi."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import pulumi

from flyte_fleet.documents.limits import MAX_DEPTH
from flyte_fleet.spec.fields import Deferred, DeferredText, Derived

T = TypeVar("T")


def map_leaves(data: Any, change: Callable[[Any], Any], depth: int = 0) -> Any:
    """Return a copy of nested maps and lists, with `change` applied to every other value."""
    if depth > MAX_DEPTH:
        # The data is too deep or circular, which validation reports later.
        return data
    if isinstance(data, Mapping):
        return {key: map_leaves(item, change, depth + 1) for key, item in data.items()}
    if isinstance(data, list | tuple):
        return [map_leaves(item, change, depth + 1) for item in data]
    return change(data)


def defer(data: Any) -> Any:
    """Return a program's arguments with each Output wrapped in a Deferred, and each path as text."""

    def hide(leaf: Any) -> Any:
        if isinstance(leaf, pulumi.Output) or inspect.isawaitable(leaf):
            return Deferred(pulumi.Output.from_input(leaf))
        return os.fspath(leaf) if isinstance(leaf, os.PathLike) else leaf

    return map_leaves(data, hide)


def as_input(data: Any) -> Any:
    """Return the data with each Deferred turned back into its Output."""

    def reveal(leaf: Any) -> Any:
        if isinstance(leaf, DeferredText):
            return pulumi.Output.concat(*map(reveal, leaf.parts))
        if isinstance(leaf, Derived):
            return when_known(leaf.value, leaf.compute)
        return leaf.value if isinstance(leaf, Deferred) else leaf

    return map_leaves(data, reveal)


def has_deferred(data: Any) -> bool:
    leaves: list[Any] = []
    map_leaves(data, leaves.append)
    return any(isinstance(leaf, Deferred | DeferredText) for leaf in leaves)


def when_known(data: Any, compute: Callable[[Any], T]) -> T | pulumi.Output[T]:
    """Return `compute(data)`. If the data holds a Deferred, return an Output of that result instead."""
    if has_deferred(data):
        return pulumi.Output.from_input(as_input(data)).apply(compute)
    return compute(data)
