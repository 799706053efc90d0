"""File paths as a provider needs them."""

from __future__ import annotations

import os
from pathlib import Path


def provider_path(root: Path, path: str) -> str:
    """Return the path from the program's folder, where providers run. An absolute path stays absolute.

    A relative path keeps one machine's folders out of the state.
    """
    if path.startswith("~") or Path(path).is_absolute():
        return str(Path(path).expanduser())
    return f"./{Path(os.path.relpath(root / path)).as_posix()}"
