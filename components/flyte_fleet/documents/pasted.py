"""Finds the characters and markup that text picks up when it is copied from a chat, a web page or a document."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, Literal

from flyte_fleet.documents.document import Document, dig
from flyte_fleet.documents.secrets import MASK, is_secret_key, secret_paths
from flyte_fleet.findings import Finding, KeyPath, fault

_ODD_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")
# The joiners belong in emoji and in some scripts, and never beside an ASCII character.
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]|(?<![^!-~])[\u200c\u200d]")
_CURLY = "\u2018\u2019\u201a\u201c\u201d\u201e"
_STRAIGHT = str.maketrans(_CURLY, "'''\"\"\"")
# Slack links whatever looks like a host, and keeps the typed text after the bar.
_SLACK_LINK = re.compile(r"<(?:https?://|mailto:)[^\s<>|]{1,500}\|([^\s<>|]{1,500})>")
_BARE_SLACK_LINK = re.compile(r"<(https?://[^\s<>|]{1,500})>")
# Three words, the first followed by a plain space, that do not start as a key or an item of a list does.
_SENTENCE = re.compile(r"[^\s:-][^\s:]* [^\s:]+\s[^\s:]")
_MOST_FAULTS = 10

_Part = Literal["key", "value"]


def artifact_in(text: str, in_source: bool = False) -> str | None:
    """Return what the text picked up, such as "curly quotes", or None.

    The text is one key or value, or with `in_source` one line of a file.
    """
    if "<" in text and (_SLACK_LINK.search(text) or _BARE_SLACK_LINK.fullmatch(text)):
        return "Slack's link markup"
    if text.isascii():
        return None
    if _ODD_SPACES.search(text):
        return "a non-breaking space"
    if _INVISIBLE.search(text):
        return "a zero-width space"
    # One inside a sentence is an apostrophe or a quotation, and harmless.
    return "curly quotes" if set(_CURLY) & set(text if in_source else text[0] + text[-1]) else None


def as_typed(text: str) -> str:
    """Return YAML source with plain spaces and straight quotes, and without Slack's link markup."""
    text = _BARE_SLACK_LINK.sub(r"\1", _SLACK_LINK.sub(r"\1", text))
    return _ODD_SPACES.sub(" ", _INVISIBLE.sub("", text)).translate(_STRAIGHT)


def intended_text(text: str) -> str:
    """Return the key or value that the writer meant, without the quotes that YAML would have removed."""
    return as_typed(text).strip().strip("'\"")


def pasted_artifacts(document: Document) -> Iterator[tuple[KeyPath, str, str]]:
    """Yield the path, the cause and the intended text of each key or value that a paste has changed.

    The cause reads "this key has ..." or "this value has ...". A secret's text is masked.
    """
    for path, part, artifact, meant in _artifacts(document):
        yield path, f"this {part} has {artifact}", meant


def _artifacts(document: Document) -> Iterator[tuple[KeyPath, _Part, str, str]]:
    """Skip text of several lines, which is an embedded file, and sentences, which only people read."""
    secrets = set(secret_paths(document.data))
    for path, part, text in _texts(document.data, ()):
        if "\n" in text or not (artifact := artifact_in(text)):
            continue
        meant = intended_text(text)
        if part == "key" or not _SENTENCE.match(text):
            # After a non-breaking space, a key and its value are read as one text.
            key, colon, _ = meant.partition(": ")
            is_secret = part == "value" and (path in secrets or _is_secret_value(document, path) or "@" in meant)
            yield path, part, artifact, MASK if is_secret else f"{key}: ..." if colon else meant


def _is_secret_value(document: Document, path: KeyPath) -> bool:
    variable = dig(document.data, *path[:-1], "name") if path[-1:] == ("value",) else None
    return isinstance(variable, str) and is_secret_key(variable)


def pasted_faults(document: Document) -> list[Finding]:
    """Return errors for the first few keys and values that a paste has changed. No value is shown."""
    faults = []
    for path, part, artifact, meant in islice(_artifacts(document), _MOST_FAULTS):
        where = replace(document.where(*path), path=(*document.prefix, *(map(_shown, path))))
        message = f"this {part} has {artifact}, probably from being copied out of a chat or a web page"
        fix = f"Type it again, as {meant}" if part == "key" else "Type it again"
        faults.append(fault(where, message, f"{fix}, with plain spaces and straight quotes."))
    return faults


def _shown(step: str | int) -> str | int:
    return intended_text(step).partition(": ")[0] if isinstance(step, str) else step


def _texts(data: Any, path: KeyPath) -> Iterator[tuple[KeyPath, _Part, str]]:
    if isinstance(data, str):
        yield path, "value", data
    elif isinstance(data, list):
        for position, item in enumerate(data):
            yield from _texts(item, (*path, position))
    elif isinstance(data, dict):
        # A password typed in braces is read as a map's key, and a path would show it.
        for key, item in () if str(path and path[-1]).lower().endswith("password") else data.items():
            yield (*path, key), "key", key
            yield from _texts(item, (*path, key))
