"""Which keys of a user's values look as if they hold a secret."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from flyte_fleet.findings import KeyPath

_SECRET_ENDING = re.compile(
    r"(password|passwd|secret|token|credentials?|dsn|connectionstring|(secret|access|api|private|account|license)key)$"
)
# These name a Kubernetes Secret, or hold a path or a flag.
_REFERENCES = re.compile(r"(existing|pull|external|use|enable|create|mount|require).*(secret|token|credentials?)$")


def is_secret_key(key: str) -> bool:
    letters = re.sub(r"[^a-z0-9]", "", key.lower())
    return bool(_SECRET_ENDING.search(letters)) and not _REFERENCES.search(letters)


def secret_paths(data: Any, path: KeyPath = ()) -> Iterator[KeyPath]:
    """Where the data holds text under a key such as `password`."""
    if isinstance(data, list):
        for position, item in enumerate(data):
            yield from secret_paths(item, (*path, position))
    elif isinstance(data, dict):
        for key, value in data.items():
            # Azure's storage account key is just `key`, as a toleration's is.
            is_secret = is_secret_key(key) or (path[-1:], key) == (("azure",), "key")
            if is_secret and value and isinstance(value, str | int) and value is not True:
                yield (*path, key)
            else:
                yield from secret_paths(value, (*path, key))
