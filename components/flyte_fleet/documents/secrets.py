"""Guesses from their names which keys hold secrets, and masks their values."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from flyte_fleet.findings import KeyPath

# Stands for a secret wherever data is read or shown without it.
MASK = "<secret>"

_SECRET_ENDING = re.compile(
    r"(password|passwd|secret|token|credentials?|dsn|connectionstring|(secret|access|api|private|account|license)key)$"
)
# These name a Kubernetes Secret, or hold a path or a flag.
_REFERENCES = re.compile(r"(existing|pull|external|use|enable|create|mount|require).*(secret|token|credentials?)$")
# These names are too common to warn about, but their values are still masked.
_MAY_BE_SECRET = re.compile(r"(^|[^a-z])(key|pass|pwd|pw|auth|authorization)$", re.IGNORECASE)
_IN_A_URL = re.compile(r"(://[^/\s:@]*:)[^\s/]+(?=@)")
_ASSIGNED = re.compile(r"((?:password|passwd|secret|token|[-_]key|apikey|\bsig)[\"']?\s*[=:]\s*)\S+", re.IGNORECASE)
# In a pod, the maps whose keys the user chooses, and the lists that may hold anything.
_OWN_KEYS = ("annotations", "labels", "default-annotations", "default-labels")
_FREE_TEXT = ("command", "args")


def is_secret_key(key: str) -> bool:
    letters = re.sub(r"[^a-z0-9]", "", key.lower())
    return bool(_SECRET_ENDING.search(letters)) and not _REFERENCES.search(letters)


def _holds_secret(block: dict[str, Any], key: str) -> bool:
    """Return whether the key has a secret's name, or is the value of an environment variable that has one."""
    name = block.get("name") if key == "value" else key
    return isinstance(name, str) and is_secret_key(name)


def secret_paths(data: Any, path: KeyPath = ()) -> Iterator[KeyPath]:
    """Yield the path of each value under a key such as `password`."""
    if isinstance(data, list):
        for position, item in enumerate(data):
            yield from secret_paths(item, (*path, position))
    elif isinstance(data, dict):
        for key, value in data.items():
            # Azure's storage account key is just `key`, as a toleration's is.
            is_secret = _holds_secret(data, key) or (path[-1:], key) == (("azure",), "key")
            if is_secret and value and isinstance(value, str | int) and value is not True:
                yield (*path, key)
            else:
                yield from secret_paths(value, (*path, key))


def without_secrets(data: Any, under: str = "") -> Any:
    """Return a copy that is safe to print, with possible secrets masked. `under` is the key that holds the data."""
    if isinstance(data, list):
        return [MASK if under in _FREE_TEXT else without_secrets(item, under) for item in data]
    if isinstance(data, str):
        return _ASSIGNED.sub(rf"\1{MASK}", _IN_A_URL.sub(rf"\1{MASK}", data))
    if not isinstance(data, dict):
        return data

    def is_hidden(key: str) -> bool:
        if under in _OWN_KEYS and _MAY_BE_SECRET.search(key):
            return True
        return (under, key) == ("env", "value") or _holds_secret(data, key)

    return {
        key: MASK if isinstance(value, str) and is_hidden(key) else without_secrets(value, key)
        for key, value in data.items()
    }
