"""The programs that the end-to-end test runs: those that the user puts on PATH, and those from conda-forge."""

import asyncio
import shutil
from pathlib import Path

from tests.support.tools import TOOLS

CHART_VERSIONS = {1: "1.16.8", 2: "2.0.42"}
FROM_PATH = (
    "pulumi",
    "pulumi-language-python",
    "pulumi-resource-kubernetes",
    "cluster-autoscaler",
    "karpenter-kwok",
    *(f"{name}-v{major}" for major in CHART_VERSIONS for name in ("flyte", "flyte-copilot")),
)
CHARTS = TOOLS / "e2e-charts"

_PACKAGES = ("bubblewrap 0.11.*", "postgresql 18.*", "seaweedfs 4.*")
_PREFIX = TOOLS / "e2e"


def missing_from_path():
    return [name for name in FROM_PATH if shutil.which(name) is None]


def from_path(name):
    return Path(shutil.which(name)).resolve()


def from_conda(name):
    return (_PREFIX / "bin" / name).resolve()


def install_conda_packages():
    import rattler

    stamp, wanted = _PREFIX / "installed.txt", "\n".join(_PACKAGES)

    async def install():
        gateway = rattler.Gateway(cache_dir=TOOLS / "e2e-cache" / "index")
        system = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], _PACKAGES, gateway=gateway, virtual_packages=system)
        await rattler.install(records, _PREFIX.resolve(), cache_dir=TOOLS / "e2e-cache", show_progress=False)

    if not stamp.exists() or stamp.read_text() != wanted:
        asyncio.run(install())
        stamp.write_text(wanted)
