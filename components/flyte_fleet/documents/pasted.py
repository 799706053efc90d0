"""What a chat, a web page or a word processor leaves in text that was copied from it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from flyte_fleet.documents.document import Document
from flyte_fleet.documents.secrets import MASK, secret_paths
from flyte_fleet.findings import KeyPath

_ODD_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
_CURLY = "\u2018\u2019\u201a\u201c\u201d\u201e"
_STRAIGHT = str.maketrans(_CURLY, "'''\"\"\"")
# Slack links whatever looks like a host, and keeps the typed text after the bar.
_SLACK_LINK = re.compile(r"<(?:https?://|mailto:)[^\s<>|]{1,500}\|([^\s<>|]{1,500})>")
_BARE_SLACK_LINK = re.compile(r"<(https?://[^\s<>|]{1,500})>")


def artifact_in(text: str) -> str | None:
    """What was pasted into one key, value or line, as a noun for a message."""
    if "<" in text and (_SLACK_LINK.search(text) or _BARE_SLACK_LINK.fullmatch(text)):
        return "Slack's link markup"
    if text.isascii():
        return None
    if _ODD_SPACES.search(text):
        return "a non-breaking space"
    if _INVISIBLE.search(text):
        return "a zero-width space"
    # One inside a sentence is an apostrophe or a quotation, and harmless.
    return "curly quotes" if text[0] in _CURLY or text[-1] in _CURLY else None


def as_typed(text: str) -> str:
    """YAML source as it was before it was pasted."""
    text = _BARE_SLACK_LINK.sub(r"\1", _SLACK_LINK.sub(r"\1", text))
    return _ODD_SPACES.sub(" ", _INVISIBLE.sub("", text)).translate(_STRAIGHT)


def mended(text: str) -> str:
    """The key or value that the writer meant, without the quotes that YAML would have taken off."""
    return as_typed(text).strip().strip("'\"")


def pasted_artifacts(document: Document) -> Iterator[tuple[KeyPath, str, str]]:
    """Path, cause and mended text of each key or value that holds an artifact. A secret's text is masked.

    The path ends with the key as it was parsed, and the cause reads "this key has ..." or "this value has ...".
    Text of several lines is another file's, and is passed over.
    """
    secrets = set(secret_paths(document.data))
    for path, part, text in _texts(document.data, ()):
        if "\n" not in text and (artifact := artifact_in(text)):
            yield path, f"this {part} has {artifact}", MASK if part == "value" and path in secrets else mended(text)


def _texts(data: Any, path: KeyPath) -> Iterator[tuple[KeyPath, str, str]]:
    if isinstance(data, str):
        yield path, "value", data
    elif isinstance(data, list):
        for position, item in enumerate(data):
            yield from _texts(item, (*path, position))
    elif isinstance(data, dict):
        for key, item in data.items():
            yield (*path, key), "key", key
            yield from _texts(item, (*path, key))
