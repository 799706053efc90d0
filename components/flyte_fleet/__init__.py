"""GPU node pools and the matching Flyte release, from one declaration."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from flyte_fleet import collector

__all__ = ["Fleet", "FleetArgs", "FleetError"]

if TYPE_CHECKING:
    from flyte_fleet.findings import FleetError
    from flyte_fleet.resources.args import FleetArgs
    from flyte_fleet.resources.fleet import Fleet
else:
    _MODULES = {"Fleet": "resources.fleet", "FleetArgs": "resources.args", "FleetError": "findings"}

    def __getattr__(name: str) -> object:
        # On first use, so that the command line never pays for importing Pulumi.
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        with collector.paused():
            return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
