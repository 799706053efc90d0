"""Runs child processes in a private folder, and makes sure that neither outlives this process."""

from __future__ import annotations

import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

from flyte_fleet.commands.rehearse.errors import PortTaken, RehearsalFailed
from flyte_fleet.commands.rehearse.signals import uninterrupted

T = TypeVar("T")

LOOPBACK = "127.0.0.1"
TIMEOUT_SECONDS = 120

# This script's input closes when this process ends, so it kills the servers even after a SIGKILL.
_WATCHDOG = 'while read -r pid; do pids="$pids $pid"; done; kill -9 $pids; sleep 1; rm -rf "$1"'


class Servers:
    """The running servers. Each has its own session, so Ctrl-C reaches only this process, which then stops them."""

    def __init__(self, cleanup: ExitStack) -> None:
        """Closing `cleanup` ends every server and removes the folder."""
        self._cleanup = cleanup
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        with uninterrupted():
            self.folder = Path(tempfile.mkdtemp(prefix="flyte-fleet-rehearsal-")).absolute()
            cleanup.callback(shutil.rmtree, self.folder, ignore_errors=True)
            self._watchdog = self._spawn("watchdog", ["/bin/sh", "-c", _WATCHDOG, "watchdog", str(self.folder)], {})

    def start(self, program: Path, flags: Mapping[str, object], environment: Mapping[str, str] | None = None) -> None:
        command = [str(program), *(f"--{flag}={value}" for flag, value in flags.items())]
        with uninterrupted():
            process = self._running[program.name] = self._spawn(program.name, command, environment or {})
            assert self._watchdog.stdin
            self._watchdog.stdin.write(f"{process.pid}\n".encode())

    def wait_for(self, what: str, attempt: Callable[[], T | None]) -> T:
        """Call `attempt` until it returns something other than None, and return that."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while (answer := attempt()) is None:
            self.require_alive()
            if time.monotonic() > deadline:
                raise RehearsalFailed(f"waited {TIMEOUT_SECONDS} seconds for {what}")
            time.sleep(0.05)
        return answer

    def require_alive(self) -> None:
        for name, process in self._running.items():
            if process.poll() is not None:
                log = (self.folder / f"{name}.log").read_text(errors="replace")
                last_words = " ".join(log.strip().splitlines()[-2:])[-500:]
                failure = PortTaken if "address already in use" in log else RehearsalFailed
                raise failure(f"{name} stopped with status {process.returncode}: {last_words or 'it said nothing'}")

    def _spawn(self, name: str, command: list[str], environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
        inherited = {key: value for key, value in os.environ.items() if not _would_redirect(key)}
        with (self.folder / f"{name}.log").open("wb") as log:
            process = subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env={**inherited, "TMPDIR": str(self.folder), **environment},
                start_new_session=True,
            )
        # The servers hold nothing worth saving, and a graceful shutdown takes the API server up to a minute.
        self._cleanup.enter_context(process)
        self._cleanup.callback(process.kill)
        return process


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        return [held.enter_context(socket.create_server((LOOPBACK, 0))).getsockname()[1] for _ in range(count)]


def _would_redirect(variable: str) -> bool:
    """Return whether this environment variable could point a server at a real cluster or a proxy."""
    return variable.startswith(("ETCD", "KUBE")) or variable.lower().endswith("_proxy")
