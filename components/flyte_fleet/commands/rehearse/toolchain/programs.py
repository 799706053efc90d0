"""Find a program on PATH, or else install a pinned conda-forge build of it into the user's cache."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from flyte_fleet.commands.rehearse.toolchain.builds import BUILDS, Build
from flyte_fleet.findings import FleetError, Where, fault, listed


def ensure_programs(names: Sequence[str], cache: Path | None = None) -> dict[str, Path]:
    """Return each program's absolute path, installing it if needed. Raises FleetError if that fails."""
    return {name: _on_path(name) or _from_cache(name, (cache or user_cache()).absolute()) for name in names}


def user_cache() -> Path:
    """Return the folder in which downloaded programs are kept."""
    if chosen := os.environ.get("FLYTE_FLEET_CACHE"):
        return Path(chosen).expanduser()
    # The XDG specification says to ignore a relative path.
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (base if base.is_absolute() else Path.home() / ".cache") / "flyte-fleet"


def _on_path(name: str) -> Path | None:
    found = shutil.which(name)
    if found is None:
        return None
    search = os.pathsep.join([str(Path(found).resolve().parent), os.environ.get("PATH", "")])
    complete = all(shutil.which(helper, path=search) for helper in BUILDS[name].helpers)
    return Path(found).absolute() if complete else None


def _from_cache(name: str, cache: Path) -> Path:
    build = BUILDS[name]
    prefix = cache / build.folder
    if not build.is_installed(prefix):
        _install(build, prefix)
    return prefix / "bin" / name


def _install(build: Build, prefix: Path) -> None:
    if sys.platform == "win32":
        message = f"{listed(build.programs)} cannot be installed on Windows."
        raise FleetError([fault(Where(), message, "Run this under WSL.")])
    # py-rattler is slow to import, and most runs find their programs in place.
    from flyte_fleet.commands.rehearse.toolchain.conda import install_build

    install_build(build, prefix)
