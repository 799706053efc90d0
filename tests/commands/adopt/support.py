"""Live nodes for tests, and the two commands that read them."""

import json

import yaml
from typer.testing import CliRunner

from flyte_fleet.clouds.kinds import PLATFORMS
from flyte_fleet.commands.main import app
from flyte_fleet.kube.resources import write_amounts

ZONE = {"gke": "us-central1-a", "eks": "us-east-1a", "aks": "eastus-1"}
_FROM_THE_CLOUD = {
    "gke": {"cloud.google.com/gke-os-distribution": "cos", "topology.gke.io/zone": ZONE["gke"]},
    "eks": {"topology.k8s.aws/zone-id": "use1-az1", "topology.ebs.csi.aws.com/zone": ZONE["eks"]},
    "aks": {"kubernetes.azure.com/role": "agent", "topology.disk.csi.azure.com/zone": ZONE["aks"]},
}


def node(kind, pool, machine, number=0, labels=None, taints=(), gpus=None, like=None, disk_gb=150):
    """As kubectl prints it. `like` is the catalogue's machine to size it by, if not its own."""
    platform, name = PLATFORMS[kind], f"{pool}-{number}".lower()
    known = platform.catalogue.find(like or machine)
    resources = platform.node_resources(known, disk_gb, 36)
    advertised = {"nvidia.com/gpu": count} if (count := known.gpus if gpus is None else gpus) else {}
    usual = {
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "node.kubernetes.io/instance-type": machine,
        "topology.kubernetes.io/zone": ZONE[kind],
        platform.pool_label: pool,
        **_FROM_THE_CLOUD[kind],
    }
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {key: value for key, value in (usual | (labels or {})).items() if value}},
        "spec": {"taints": list(map(taint, taints))},
        "status": {
            "capacity": write_amounts(resources.capacity | advertised),
            "allocatable": write_amounts(resources.allocatable | advertised),
            "nodeInfo": {"kubeletVersion": "v1.36.2"},
        },
    }


def taint(text):
    pair, _, effect = text.partition(":")
    key, _, value = pair.partition("=")
    return {"key": key, "value": value, "effect": effect or "NoSchedule"}


def run(*arguments, stdin=None):
    return CliRunner().invoke(app, list(map(str, arguments)), input=stdin, catch_exceptions=False)


def write_nodes(folder, nodes):
    path = folder / "nodes.json"
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": nodes}))
    return path


def imported(folder, nodes, *options, values=None):
    """The stack's data with bare keys, and the notes. The stack is left in the folder as imported.yaml."""
    if values is not None:
        (folder / "values.yaml").write_text(yaml.safe_dump(values))
        options = (*options, "--values", folder / "values.yaml")
    result = run("import", "--nodes", write_nodes(folder, nodes), *options)
    assert result.exit_code == 0, result.stderr
    (folder / "imported.yaml").write_text(result.stdout)
    config = yaml.safe_load(result.stdout)["config"]
    return {key.removeprefix("flyte-fleet:"): value for key, value in config.items()}, result.stderr


def checked(stack, nodes=None):
    """The findings of `check`."""
    options = ("--nodes", write_nodes(stack.parent, nodes)) if nodes else ()
    result = run("check", stack, *options, "--format", "json")
    findings = json.loads(result.stdout)["findings"]
    assert result.exit_code == any(one["severity"] == "error" for one in findings), result.stderr
    return findings


def drift(findings):
    return [one for one in findings if one["id"].startswith("drift-")]
