"""Install a build from conda-forge with py-rattler, so that the user needs no conda."""

from __future__ import annotations

import asyncio
import fcntl
import shutil
import sys
from pathlib import Path

import rattler
from rattler import exceptions

from flyte_fleet.commands.rehearse.toolchain.builds import Build
from flyte_fleet.findings import FleetError, Where, fault, listed

CHANNEL = "conda-forge"
_DOWNLOAD_ERRORS = (
    exceptions.ExtractError,
    exceptions.FetchRepoDataError,
    exceptions.GatewayError,
    exceptions.InstallerError,
    exceptions.IoError,
)


def install_build(build: Build, prefix: Path) -> None:
    """Install the build into `prefix` atomically. A concurrent run waits for this one, and reuses its result."""
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with prefix.with_name(f"{prefix.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not build.is_installed(prefix):
                _stage_and_move(build, prefix)
    except _DOWNLOAD_ERRORS as error:
        cause = str(error).strip().partition("\n")[0]
        raise _failure(build, f"the download failed: {cause}", "Check the network and run this again") from None
    except OSError as error:
        cause = f"{prefix.parent} cannot be written: {error.strerror}"
        raise _failure(build, cause, "Set FLYTE_FLEET_CACHE to a writable folder") from None


def _stage_and_move(build: Build, prefix: Path) -> None:
    staging = prefix.with_name(f"{prefix.name}.partial")
    shutil.rmtree(staging, ignore_errors=True)
    print(f"Installing {listed(build.programs)} {build.version} from {CHANNEL} into {prefix.parent}", file=sys.stderr)
    try:
        asyncio.run(_download(build, staging, prefix))
        if not build.is_installed(staging / "prefix"):
            raise _no_build(build)
        shutil.rmtree(prefix, ignore_errors=True)
        (staging / "prefix").rename(prefix)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


async def _download(build: Build, staging: Path, prefix: Path) -> None:
    # These are Go programs, which need only the system's C library. Their packages' dependencies, a second Python
    # and a kubelet among them, would triple the download.
    gateway = rattler.Gateway(cache_dir=staging / "index")
    specs = [f"{package} =={build.version}" for package in build.packages]
    answers = await gateway.query([CHANNEL], [rattler.Subdir.current()], specs, recursive=False)
    records = sorted((record for answer in answers for record in answer), key=lambda record: record.build_number)
    newest = {record.name.normalized: record for record in records}
    if set(newest) != set(build.packages):
        raise _no_build(build)
    await rattler.install(
        list(newest.values()),
        staging / "prefix",
        cache_dir=staging / "packages",
        alternative_target_prefix=prefix,
        execute_link_scripts=False,
        show_progress=sys.stderr.isatty(),
    )


def _no_build(build: Build) -> FleetError:
    cause = f"it has no build of version {build.version} for {rattler.Subdir.current()}"
    return _failure(build, cause, "Run this on Linux on x86-64")


def _failure(build: Build, cause: str, remedy: str) -> FleetError:
    programs = listed(build.programs + build.helpers)
    message = f"Could not install {programs} from {CHANNEL}: {cause.rstrip('.')}."
    return FleetError([fault(Where(), message, f"{remedy}, or put {programs} on PATH.")])
