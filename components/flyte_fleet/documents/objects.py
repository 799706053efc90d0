"""Reads Kubernetes objects one at a time from kubectl's JSON or YAML: a single object, a List or a stream."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from flyte_fleet.documents.document import Document
from flyte_fleet.documents.files import STANDARD_INPUT, display_name, read_chunks, refuse_size
from flyte_fleet.documents.json_objects import JsonObjects
from flyte_fleet.documents.limits import MAX_DEPTH, MAX_YAML_LISTING_BYTES
from flyte_fleet.documents.parse import Builder, line_of
from flyte_fleet.documents.scalars import HELM
from flyte_fleet.findings import FleetError, KeyPath, Where, fault

_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_NOT_OBJECTS = (
    (r"NAME +[A-Z][A-Z -]+\r?$|\S+ +(Not)?Ready[ ,]", "this is the table that kubectl prints by default"),
    (r"(node|pod|podtemplate|daemonset\.apps)/\S+$", "this is a list of names"),
    (r"//", "this is a comment, which JSON cannot have"),
    (r"Name: {2,}\S", "this is the output of `kubectl describe`"),
    (
        r"(No resources found|[Ee]rror( from server.*)?: |The connection to the server|Unable to connect)",
        "this is a message from kubectl",
    ),
)
_LINES_LOOKED_AT = 3
# Each object raises the limit on aliases by this much, since a script's output may share parts between nodes.
_ALIASED_VALUES_EACH = 500
_STARTS = (yaml.MappingStartEvent, yaml.SequenceStartEvent)
_ENDS = (yaml.MappingEndEvent, yaml.SequenceEndEvent)


def read_objects(path: Path, command: str, max_bytes: int, unread: Iterable[KeyPath] = ()) -> Iterator[Document]:
    """Yield each object in the file.

    `command` prints such a file, and is suggested if this one is wrong. The `unread` paths may be skipped for speed.
    """
    name, chunks = display_name(path), read_chunks(path, max_bytes=max_bytes)
    start = next(chunks, "")
    if _JSON_START.match(start):
        return JsonObjects(chain([start], chunks), name).objects()
    lines = [(number, line.strip()) for number, line in enumerate(start[:10_000].split("\n"), 1) if line.strip()]
    for number, line in lines[:_LINES_LOOKED_AT]:
        for pattern, message in _NOT_OBJECTS:
            if re.match(pattern, line):
                raise FleetError([fault(Where(name, number), f"{message}, not the objects", f"Use `{command}`.")])
    source = BytesIO()
    size = 0 if path == STANDARD_INPUT else path.stat().st_size
    for chunk in chain([start], chunks):
        source.write(chunk.encode())
        if max(size, source.tell()) > MAX_YAML_LISTING_BYTES:
            refuse_size(name, MAX_YAML_LISTING_BYTES, f"That is the limit for YAML. Use `{command}`.")
    return _YamlObjects(source.getvalue(), name, frozenset(unread)).documents()


class _YamlObjects(Builder):
    """Yields each item of a list as its own document, so that the caller can drop it before the next is read."""

    def __init__(self, source: bytes, file: str, unread: frozenset[KeyPath]) -> None:
        super().__init__(source, file, HELM)
        self._unread = unread

    def _parts(self, first: Any) -> Iterator[Document]:
        if isinstance(first, yaml.SequenceStartEvent):
            yield from self._items(())
        elif isinstance(first, yaml.MappingStartEvent):
            yield from self._object_or_list(first)
        elif (document := self._document(first)).data is not None:
            yield document

    def _object_or_list(self, first: Any) -> Iterator[Document]:
        self._lines, self._spellings, self._duplicates = {(): line_of(first)}, {}, []
        entries: dict[str, Any] = {}
        own_lines: dict[str, int] = {}
        is_list, before = False, self._usage()
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            if (key := self._key(event)) != "items":
                self._entry(key, event, entries, own_lines, ())
                continue
            is_list, value = True, next(self._events)
            if isinstance(value, yaml.SequenceStartEvent):
                yield from self._items(("items",))
            elif self._value(value, ("items",)) is not None:
                self._refuse(value, "items is not a list", "Save the listing again, as kubectl prints it.")
            self._lines, self._spellings, self._duplicates = {}, {}, []
        if not is_list:
            yield Document(entries, self._file, self._lines, tuple(self._duplicates), self._spellings)
            self._release(*before)

    def _items(self, prefix: KeyPath) -> Iterator[Document]:
        position = 0
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            before = self._usage()
            yield self._document(event, (*prefix, position))
            self._release(*before)
            position += 1

    def _usage(self) -> tuple[int, int]:
        return self._values, len(self._anchors)

    def _release(self, values: int, anchors: int) -> None:
        """Stop counting a finished object against the limits, unless it defined an anchor and so stays in memory."""
        if len(self._anchors) == anchors:
            self._values = values
        self._aliased_values = max(0, self._aliased_values - _ALIASED_VALUES_EACH)

    def _value(self, event: Any, path: KeyPath) -> Any:
        if path not in self._unread:
            return super()._value(event, path)
        depth = 0
        while True:
            kind = type(event)
            if kind in _ENDS:
                depth -= 1
            elif event.anchor and kind is not yaml.AliasEvent:
                super()._value(event, (*path, 0))
            elif kind in _STARTS:
                depth += 1
                if len(path) + depth > MAX_DEPTH:
                    self._check_depth(event, path + (0,) * depth)
            if not depth:
                return None
            event = next(self._events)
