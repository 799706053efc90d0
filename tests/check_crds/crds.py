"""Karpenter's real CRDs, from a folder or from each provider's published chart."""

import os
import subprocess

import pytest
import yaml

from flyte_fleet.clouds.aws.foundation import KARPENTER_CHARTS, KARPENTER_VERSION
from tests.support.tools import tool_path

# For each kind of cluster: its folder, its provider's chart, and the chart's version.
PROVIDERS = {
    "eks": ("aws", f"{KARPENTER_CHARTS}/karpenter", KARPENTER_VERSION),
    "aks": ("azure", "oci://mcr.microsoft.com/aks/karpenter/karpenter", "1.14.2"),
}
_GIVE_A_FOLDER = "Put each provider's `pkg/apis/crds` in dir/aws and dir/azure, and run: make check-crds CRDS=dir"


def read_crds(kind, folder, scratch):
    name, chart, version = PROVIDERS[kind]
    crds = crds_in(folder / name) if folder else crds_of_chart(chart, version, scratch)
    if not crds:
        pytest.exit(f"{folder / name if folder else chart} has no CRDs. {_GIVE_A_FOLDER}")
    return crds


def crds_in(folder):
    return [yaml.safe_load(path.read_text()) for path in sorted(folder.glob("*.yaml"))]


def crds_of_chart(chart, version, scratch):
    homes = {f"HELM_{kind}_HOME": str(scratch / kind) for kind in ("CACHE", "CONFIG", "DATA")}
    environment = os.environ | homes | {"KUBECONFIG": os.devnull, "DOCKER_CONFIG": str(scratch)}
    command = [tool_path("helm"), "show", "crds", chart, "--version", version]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        pytest.exit(f"Helm could not read {chart}: {done.stderr.strip()}\n{_GIVE_A_FOLDER}")
    return [each for each in yaml.safe_load_all(done.stdout) if each]
