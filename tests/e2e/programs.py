"""The programs that the end-to-end test runs: those that the user puts on PATH, and those from conda-forge."""

import asyncio
import shutil
from pathlib import Path

from tests.support.tools import TOOLS

CHART_VERSIONS = {1: "1.16.8", 2: "2.0.42"}
PULUMI = ("pulumi", "pulumi-language-python", "pulumi-resource-kubernetes")
CLUSTER_AUTOSCALER, KARPENTER = "cluster-autoscaler", "karpenter-kwok"
CRD_FOLDERS = ("aws", "kwok")
CHARTS = TOOLS / "e2e-charts"

_AUTOSCALERS = {"test_cluster_autoscaler.py": CLUSTER_AUTOSCALER, "test_karpenter.py": KARPENTER}
_PACKAGES = ("bubblewrap 0.11.*", "postgresql 18.*", "seaweedfs 4.*")
_PREFIX = TOOLS / "e2e"


def needed_by(test):
    """Return the programs that a pytest item takes from PATH. A test that starts Flyte has `flyte-MAJOR` in its id."""
    if test.path.parent.name == "autoscalers":
        return [_AUTOSCALERS[test.path.name]]
    majors = [major for major in CHART_VERSIONS if f"flyte-{major}" in test.name]
    return [*PULUMI, *(f"{name}-v{major}" for major in majors for name in ("flyte", "flyte-copilot"))]


def from_path(name):
    found = shutil.which(name)
    assert found, f"Put {name} on PATH. docs/end-to-end.md says where to get it."
    return Path(found).resolve()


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
