"""The pinned conda-forge builds."""

from __future__ import annotations

import os
import platform
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Build:
    packages: tuple[str, ...]
    version: str
    programs: tuple[str, ...]
    # Other programs that those start, and expect to find in their own folder.
    helpers: tuple[str, ...] = ()

    @property
    def folder(self) -> str:
        """The name of the build's folder. It includes the platform, since different machines may share a cache."""
        return f"{self.packages[0]}-{self.version}-{platform.system()}-{platform.machine()}".lower()

    def is_installed(self, prefix: Path) -> bool:
        return all(os.access(prefix / "bin" / name, os.X_OK) for name in self.programs + self.helpers)


_PINNED = (
    Build(("pulumi-core", "pulumi-sdk-python"), "3.125.0", ("pulumi",), helpers=("pulumi-language-python",)),
    Build(("kubernetes-helm",), "4.2.0", ("helm",)),
    Build(("etcd",), "3.4.16", ("etcd",)),
    Build(("kubernetes-server",), "1.34.3", ("kube-apiserver", "kube-scheduler")),
    Build(("actionlint",), "1.7.12", ("actionlint",)),
)

BUILDS = {program: build for build in _PINNED for program in build.programs}
