"""YAML text to documents, built from libyaml's events so that lines, duplicates and limits are all seen."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NoReturn

import yaml

from flyte_fleet.documents.document import Document, Duplicate
from flyte_fleet.documents.limits import MAX_ALIASED_VALUES, MAX_DEPTH
from flyte_fleet.documents.scalars import Dialect
from flyte_fleet.findings import FleetError, KeyPath, Where, fault

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TEXT_TAGS = frozenset({"!", "tag:yaml.org,2002:str"})


def parse_documents(text: str, file: str | None, dialect: Dialect) -> list[Document]:
    """Every document of a YAML stream that is not empty."""
    try:
        events = yaml.parse(text, _LOADER)
        documents = [
            _Builder(events, file, dialect).document() for event in events if isinstance(event, yaml.DocumentStartEvent)
        ]
    except yaml.YAMLError as error:
        raise FleetError([fault(*_syntax_fault(error, text, file))]) from None
    return [document for document in documents if document.data is not None]


def _syntax_fault(error: yaml.YAMLError, text: str, file: str | None) -> tuple[Where, str, str]:
    # PyYAML's own message quotes the line, which may hold a password.
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        before = text.encode()[: getattr(error, "position", 0)]
        return Where(file, before.count(b"\n") + 1), "this is not YAML: it has a control character", "Remove it."
    line = error.problem_mark.line + 1
    if "\t" in "".join(text.split("\n")[line - 1 : line]):
        return Where(file, line), "this line has a tab where YAML needs spaces", "Indent with spaces."
    began = f" ({error.context}, from line {error.context_mark.line + 1})" if error.context_mark else ""
    return (
        Where(file, line),
        f"this is not valid YAML: {error.problem}{began}",
        "Check the indentation, brackets and quotes on this line and the one before it.",
    )


class _Builder:
    def __init__(self, events: Iterator[Any], file: str | None, dialect: Dialect) -> None:
        self._events = events
        self._file = file
        self._dialect = dialect
        self._lines: dict[KeyPath, int] = {}
        self._spellings: dict[KeyPath, str] = {}
        self._duplicates: list[Duplicate] = []
        self._anchors: dict[str, tuple[Any, KeyPath]] = {}
        self._aliased_values = 0

    def document(self) -> Document:
        first = next(self._events)
        self._lines[()] = _line(first)
        data = self._value(first, ())
        return Document(data, self._file, self._lines, tuple(self._duplicates), self._spellings)

    def _refuse(self, event: Any, message: str, fix: str) -> NoReturn:
        raise FleetError([fault(Where(self._file, _line(event)), message, fix)])

    def _check_depth(self, event: Any, path: KeyPath) -> None:
        if len(path) > MAX_DEPTH:
            self._refuse(event, f"the data is nested more than {MAX_DEPTH} levels deep", "Flatten it.")

    def _value(self, event: Any, path: KeyPath) -> Any:
        self._check_depth(event, path)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                self._refuse(
                    event,
                    "this alias names no anchor that ends before it",
                    "Define the anchor above this line, or quote the value if it only starts with a star.",
                )
            return self._copy(event, *self._anchors[event.anchor], path)
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if _is_text(event) else self._dialect.resolve(event.value)
            if isinstance(value, int | float):
                self._spellings[path] = event.value
        else:
            value = self._list(path) if isinstance(event, yaml.SequenceStartEvent) else self._map(path)
        if event.anchor:
            self._anchors[event.anchor] = value, path
        return value

    def _list(self, path: KeyPath) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            self._lines[(*path, len(items))] = _line(event)
            items.append(self._value(event, (*path, len(items))))
        return items

    def _map(self, path: KeyPath) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        own_lines: dict[str, int] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key = self._key(event)
            if key == "<<" and not event.style:
                self._merge(entries, path)
                continue
            if key in own_lines:
                self._duplicates.append(Duplicate((*path, key), _line(event), own_lines[key]))
            own_lines[key] = self._lines[(*path, key)] = _line(event)
            entries[key] = self._value(next(self._events), (*path, key))
        return entries

    def _key(self, event: Any) -> str:
        if not isinstance(event, yaml.ScalarEvent):
            self._refuse(event, "a key here is not plain text", "Quote the value if it starts with `{{` or `[`.")
        if event.anchor:
            self._anchors[event.anchor] = event.value, ()
        resolved = None if _is_text(event) else self._dialect.resolve(event.value)
        return str(resolved).lower() if isinstance(resolved, bool) else str(event.value)

    def _merge(self, entries: dict[str, Any], path: KeyPath) -> None:
        event = next(self._events)
        at = (*path, "<<")
        merged = self._value(event, at)
        sources = [(item, (*at, i)) for i, item in enumerate(merged)] if isinstance(merged, list) else [(merged, at)]
        for source, source_path in sources:
            if not isinstance(source, dict):
                self._refuse(event, "`<<` merges only maps", "Point it at the anchor of a map.")
            for key in source:
                if key not in entries:
                    entries[key] = self._copy(event, source[key], (*source_path, key), (*path, key))

    def _copy(self, event: Any, value: Any, source: KeyPath, target: KeyPath) -> Any:
        """An alias is expanded at once, so that no later walk of the data can be made to explode."""
        self._check_depth(event, target)
        self._aliased_values += 1 + (len(value) // 64 if isinstance(value, str) else 0)
        if self._aliased_values > MAX_ALIASED_VALUES:
            self._refuse(
                event, f"the aliases expand to more than {MAX_ALIASED_VALUES:,} values", "Use fewer nested aliases."
            )
        self._lines.setdefault(target, self._lines.get(source, _line(event)))
        if source in self._spellings:
            self._spellings[target] = self._spellings[source]
        if isinstance(value, dict):
            return {key: self._copy(event, item, (*source, key), (*target, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self._copy(event, item, (*source, i), (*target, i)) for i, item in enumerate(value)]
        return value


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _is_text(scalar: Any) -> bool:
    return scalar.tag in _TEXT_TAGS or (bool(scalar.style) and scalar.tag is None)
