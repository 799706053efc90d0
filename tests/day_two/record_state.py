"""`make record-state`: keep each cloud's state as this release writes it, for every later release to preview."""

import json
import shutil
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from flyte_fleet.flyte.values import merge_values
from tests.foundation.support import stack_config
from tests.support.engine import REPOSITORY, Project
from tests.support.fleets import KARPENTER, ZONES
from tests.support.stacks import A100, CPU, GPU, KINDS, stack

RECORDED = REPOSITORY / "tests" / "recorded" / "state"
STACK_FILE, STATE_FILE, CLOUD_FILE = "stack.yaml", "state.json", "cloud.json"
FOUNDATIONS = "foundation"

_RESERVATIONS = {"gke": "held", "eks": "cr-0a1b2c3d4e5f60718", "aks": "/subscriptions/s/groups/held"}
_OVERRIDES = {"gke": {"max_pods_per_node": 64}, "eks": {"version": "1.36"}, "aks": {"maxPods": 64}}
# Where the program's files were.
_LOCAL_KEYS = ("sourcePosition", "stackTrace")
_EFA = {"machine": "p5.48xlarge", "max": 2, "zones": ["us-east-1a"], "opt_in": True, "fabric": True, "local_ssd": True}
_TRAINING_POOLS = {
    "eks": {
        "efa": _EFA | {"fast_pull": True, "node_version": "1.36"},
        "block": _EFA | {"capacity_block": _RESERVATIONS["eks"]},
        "efa-karpenter": _EFA | {"provisioner": "karpenter"},
        "sizes": {"provisioner": "karpenter", "machine": ["m6i.4xlarge", "m6i.8xlarge"], "max": 4},
    },
    "gke": {
        "rdma": _EFA | {"machine": "a3-ultragpu-8g", "zones": ["us-central1-b"], "flex_start": True},
        "fast": {"machine": "n2-standard-16", "max": 4, "local_ssd": True, "fast_pull": True},
    },
    "gke-autopilot": {"flex": {"accelerator": "H100", "gpus": 8, "opt_in": True, "flex_start": True}},
    "aks": {
        "infiniband": _EFA | {"machine": "Standard_ND96isr_H100_v5", "zones": ["1"]},
        "sizes": {"provisioner": "karpenter", "machine": ["Standard_D16s_v5", "Standard_D32s_v5"], "max": 4},
    },
}


def every_kind_of_pool(kind):
    small, gpu = {"machine": CPU[kind], "max": 4}, {"machine": GPU[kind], "max": 4}
    pools = {
        "spot": small | {"spot": True},
        "mig": {"machine": A100[kind], "min": 1, "max": 2, "partition": "2g.10gb"},
        "shared": gpu | {"time_slices": 4},
        "reserved": gpu | {"reservation": _RESERVATIONS[kind], "zones": ZONES[kind][:1], "opt_in": True},
        "evicting": small | {"taints": ["dedicated=ml:NoExecute"], "labels": {"team": "ml"}},
        "a-long-name-that-some-clouds-cut-short": small | {"disk_gb": 300, "overrides": _OVERRIDES[kind]},
        "draining": small | {"draining": True},
        "cpu": {"protect": True},
    }
    return stack(kind, pools=pools, flyte={"pod_template": {"serviceAccountName": "tasks"}})


def foundation_for_training(kind):
    flyte = {"fail_fast": True, "default_accelerator": "T4" if kind == "aks" else "L4"}
    cluster = {"karpenter": KARPENTER[kind]} if kind in KARPENTER else {}
    return merge_values(stack_config(kind), {"cluster": cluster, "pools": _TRAINING_POOLS[kind], "flyte": flyte})


def record(config, folder):
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(Path(scratch), config)
        project.up()
        project.cloud.take_calls()
        state = json.loads(project.pulumi("stack", "export").stdout)
        for resource in state["deployment"]["resources"]:
            for key in _LOCAL_KEYS:
                resource.pop(key, None)
        folder.mkdir(parents=True)
        (folder / STACK_FILE).write_text(project.stack_file.read_text().partition("encryptionsalt")[0])
        (folder / STATE_FILE).write_text(_one_resource_a_line(state))
        shutil.copy(project.cloud.path, folder / CLOUD_FILE)


def _one_resource_a_line(state):
    return json.dumps(state, separators=(",", ":")).replace('{"urn":', '\n{"urn":') + "\n"


if __name__ == "__main__":
    release = RECORDED / version("flyte-fleet")
    if release.exists():
        sys.exit(f"{release} exists. A released state is never recorded again: raise the version first.")
    for each in KINDS:
        record(every_kind_of_pool(each), release / each)
    for each in _TRAINING_POOLS:
        record(foundation_for_training(each), release / FOUNDATIONS / each)
