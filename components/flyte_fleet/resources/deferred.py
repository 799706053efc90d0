"""Between the plan's plain data and Pulumi's Inputs."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import pulumi

from flyte_fleet.documents.limits import MAX_DEPTH
from flyte_fleet.spec.fields import Deferred, DeferredText

T = TypeVar("T")


def map_leaves(data: Any, change: Callable[[Any], Any], depth: int = 0) -> Any:
    if depth > MAX_DEPTH:
        # Too deep, or circular. Validation says so.
        return data
    if isinstance(data, Mapping):
        return {key: map_leaves(item, change, depth + 1) for key, item in data.items()}
    if isinstance(data, list | tuple):
        return [map_leaves(item, change, depth + 1) for item in data]
    return change(data)


def defer(data: Any) -> Any:
    """A program's arguments, with each Output hidden from the plan."""

    def hide(leaf: Any) -> Any:
        if isinstance(leaf, pulumi.Output) or inspect.isawaitable(leaf):
            return Deferred(pulumi.Output.from_input(leaf))
        return os.fspath(leaf) if isinstance(leaf, os.PathLike) else leaf

    return map_leaves(data, hide)


def as_input(data: Any) -> Any:
    def reveal(leaf: Any) -> Any:
        if isinstance(leaf, DeferredText):
            return pulumi.Output.concat(*map(reveal, leaf.parts))
        return leaf.value if isinstance(leaf, Deferred) else leaf

    return map_leaves(data, reveal)


def has_deferred(data: Any) -> bool:
    leaves: list[Any] = []
    map_leaves(data, leaves.append)
    return any(isinstance(leaf, Deferred | DeferredText) for leaf in leaves)


def when_known(data: Any, compute: Callable[[Any], T]) -> T | pulumi.Output[T]:
    """`compute(data)`: at once where the data is plain, else when its Outputs have resolved."""
    if has_deferred(data):
        return pulumi.Output.from_input(as_input(data)).apply(compute)
    return compute(data)


def as_list(subnets: Any) -> list[str]:
    """A secret or an Output may stand for one subnet, or for all."""
    return [subnets] if isinstance(subnets, str) else sorted(set(subnets))


def provider_path(root: Path, path: str) -> str:
    """Providers run in the program's folder. A relative path keeps one machine's folders out of the state."""
    if path.startswith("~") or Path(path).is_absolute():
        return str(Path(path).expanduser())
    return f"./{Path(os.path.relpath(root / path)).as_posix()}"
