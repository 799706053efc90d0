"""The errors of a rehearsal that could not run, as opposed to one that found a disagreement."""

from __future__ import annotations

from flyte_fleet.findings import FleetError
from flyte_fleet.findings.ids import finding

_TRY_AGAIN = (
    "Run it again. If etcd, kube-apiserver or kube-scheduler is on PATH, take it off, so that pinned builds are used."
)


class RehearsalFailed(FleetError):
    def __init__(self, message: str, fix: str = _TRY_AGAIN) -> None:
        super().__init__([finding("rehearsal-failed", message, fix)])


class PortTaken(RehearsalFailed):
    """Another program took a free port before the server could open it."""
