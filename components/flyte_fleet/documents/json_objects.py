"""Decodes the objects of a JSON listing one at a time, so that only a window of the text is in memory."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NoReturn

from flyte_fleet.documents.document import Document
from flyte_fleet.documents.limits import MAX_DEPTH, MAX_OBJECT_CHARACTERS, MAX_VALUES
from flyte_fleet.documents.syntax import pasted_fault
from flyte_fleet.findings import FleetError, KeyPath, Where, fault

_SPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()
_SAVE_AGAIN = "Save the listing again, as kubectl prints it."
_NEARBY = 200


class JsonObjects:
    def __init__(self, chunks: Iterator[str], file: str) -> None:
        self._chunks = chunks
        self._file = file
        self._text = ""
        self._at = 0
        self._at_end_of_file = False
        # The line on which the text at `_counted` lies.
        self._counted = 0
        self._line = 1

    def objects(self) -> Iterator[Document]:
        while start := self._peek():
            if self._text.startswith("---", self._at):
                self._at += len("---")
            elif start == "[":
                yield from self._items(())
            else:
                yield from self._object_or_list()

    def _object_or_list(self) -> Iterator[Document]:
        line, is_list, size = self._line_here(), False, 0
        entries: dict[str, Any] = {}
        for _ in self._members("{", "}"):
            if self._peek() != '"':
                self._refuse_syntax("a key in double quotes should be here")
            key = self._value()[0]
            self._take(":")
            if key == "items" and self._peek() == "[":
                is_list = True
                yield from self._items(("items",))
            else:
                entries[key], length = self._value()
                size += length
                if size > MAX_OBJECT_CHARACTERS or len(entries) > MAX_VALUES:
                    self._refuse_size()
        if not is_list and entries.get("items", ()) is not None:
            yield Document(entries, self._file, {(): line})

    def _items(self, prefix: KeyPath) -> Iterator[Document]:
        for position, _ in enumerate(self._members("[", "]")):
            line = self._line_here()
            yield Document(self._value()[0], self._file, {(): line}, prefix=(*prefix, position))

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        """Yield before each member of an array or an object, so that the caller can read it."""
        self._take(opening)
        if self._peek() != closing:
            yield
            while self._peek() == ",":
                self._take(",")
                yield
        self._take(closing)

    def _take(self, mark: str) -> None:
        if self._peek() != mark:
            self._refuse_syntax(f"`{mark}` should be here")
        self._at += 1

    def _peek(self) -> str:
        """Return the next character that is not a space, having read far enough ahead for the largest object."""
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at_end_of_file or len(self._text) - self._at > MAX_OBJECT_CHARACTERS:
                return self._text[self._at : self._at + 1]
            self._move_window()

    def _move_window(self) -> None:
        self._count_lines()
        parts = [self._text[self._at :]]
        size = len(parts[0])
        while size < 2 * MAX_OBJECT_CHARACTERS and not self._at_end_of_file:
            chunk = next(self._chunks, None)
            self._at_end_of_file = chunk is None
            parts.append(chunk or "")
            size += len(parts[-1])
        self._text, self._at, self._counted = "".join(parts), 0, 0

    def _count_lines(self) -> int:
        self._line += self._text.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line

    def _line_here(self) -> int:
        self._peek()
        return self._count_lines()

    def _value(self) -> tuple[Any, int]:
        """Return the next value, and the length of its text."""
        self._peek()
        try:
            value, end = _DECODER.raw_decode(self._text, self._at)
        except RecursionError:
            self._refuse(f"the data is nested more than {MAX_DEPTH} levels deep", _SAVE_AGAIN)
        except json.JSONDecodeError as error:
            end = len(self._text) if error.msg.startswith("Unterminated") else error.pos
            if end - self._at > MAX_OBJECT_CHARACTERS:
                self._refuse_size()
            self._at = end
            self._refuse_syntax(error.msg.lower().removesuffix(" at"))
        except ValueError:
            self._refuse("a number here has too many digits", _SAVE_AGAIN)
        length = end - self._at
        if length > MAX_OBJECT_CHARACTERS:
            self._refuse_size()
        self._at = end
        return value, length

    def _refuse_size(self) -> NoReturn:
        self._refuse(f"this object is larger than the limit of {MAX_OBJECT_CHARACTERS // 2**20} MiB", _SAVE_AGAIN)

    def _refuse_syntax(self, problem: str) -> NoReturn:
        if not self._text[self._at :].strip():
            self._refuse("the JSON ends too early, so the file was cut short", _SAVE_AGAIN)
        nearby = self._text[self._at : self._at + _NEARBY].partition("\n")[0]
        if pasted := pasted_fault(Where(self._file, self._count_lines()), nearby):
            raise FleetError([pasted])
        self._refuse(f"this is not valid JSON: {problem}", _SAVE_AGAIN)

    def _refuse(self, message: str, fix: str) -> NoReturn:
        raise FleetError([fault(Where(self._file, self._count_lines()), message, fix)]) from None
