"""Parsed data that remembers where each key was written."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from flyte_fleet.findings import KeyPath, Where

Json = dict[str, Any]


@dataclass(frozen=True)
class Duplicate:
    """A key written twice in one map. The data holds the later value."""

    path: KeyPath
    line: int
    first_line: int


@dataclass(frozen=True)
class Document:
    """Parsed YAML or JSON, with the file and the line of each key."""

    data: Any
    file: str | None = None
    lines: Mapping[KeyPath, int] = field(default_factory=dict)
    duplicates: tuple[Duplicate, ...] = ()
    # How each unquoted boolean and number was spelt: `yes`, `1.30`.
    spellings: Mapping[KeyPath, str] = field(default_factory=dict)
    # The keys above the data, when it is part of a larger document.
    prefix: KeyPath = ()

    def where(self, *path: str | int) -> Where:
        """Return where a key is written. A key that the file lacks gets the line of its nearest parent."""
        line = next(
            (self.lines[path[:depth]] for depth in range(len(path), -1, -1) if path[:depth] in self.lines), None
        )
        return Where(self.file, line, (*self.prefix, *path))

    def under(self, *prefix: str | int) -> Document:
        """Return the part below `prefix` as a document of its own."""
        depth = len(prefix)
        return Document(
            dig(self.data, *prefix),
            self.file,
            {path[depth:]: line for path, line in self.lines.items() if path[:depth] == prefix},
            tuple(
                Duplicate(twice.path[depth:], twice.line, twice.first_line)
                for twice in self.duplicates
                if twice.path[:depth] == prefix
            ),
            {path[depth:]: text for path, text in self.spellings.items() if path[:depth] == prefix},
            (*self.prefix, *prefix),
        )


def dig(data: Any, *path: str | int) -> Any:
    """Return the value at `path`, or None if a step is missing or has the wrong type."""
    for step in path:
        if type(data) is dict or isinstance(data, Mapping):
            data = data.get(step)
        elif isinstance(data, list) and isinstance(step, int) and step < len(data):
            data = data[step]
        else:
            return None
    return data


def where_set(layers: Sequence[Document], *path: str | int) -> Where | None:
    """Return where the last layer sets this key, or else where one sets a parent to something other than a map."""
    for depth in range(len(path), 0, -1):
        for layer in reversed(layers):
            value = dig(layer.data, *path[:depth])
            if value is not None and (depth == len(path) or not isinstance(value, dict)):
                return layer.where(*path[:depth])
    return None


def nested(path: tuple[str, ...], value: Any) -> Json:
    """Return `value` wrapped in one map for each step of `path`."""
    return {path[0]: nested(path[1:], value) if path[1:] else value}
