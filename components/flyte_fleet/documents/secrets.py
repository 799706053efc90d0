"""Which keys of a user's values look as if they hold a secret."""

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


def is_secret_key(key: str) -> bool:
    letters = re.sub(r"[^a-z0-9]", "", key.lower())
    return bool(_SECRET_ENDING.search(letters)) and not _REFERENCES.search(letters)


def _holds_secret(block: dict[str, Any], key: str) -> bool:
    """By its own name, or as the value of an environment variable with such a name."""
    name = block.get("name") if key == "value" else key
    return isinstance(name, str) and is_secret_key(name)


def secret_paths(data: Any, path: KeyPath = ()) -> Iterator[KeyPath]:
    """Where the data holds text under a key such as `password`."""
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


def without_secrets(data: Any) -> Any:
    """A copy to show, with what looks secret masked."""
    if isinstance(data, list):
        return [without_secrets(item) for item in data]
    if not isinstance(data, dict):
        return data
    return {
        key: MASK if isinstance(value, str) and _holds_secret(data, key) else without_secrets(value)
        for key, value in data.items()
    }
