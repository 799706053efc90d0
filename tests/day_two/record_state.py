"""`make record-state`: keep each cloud's state as this release writes it, for every later release to preview."""

import json
import shutil
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from tests.support.engine import REPOSITORY, Project
from tests.support.fleets import ZONES
from tests.support.stacks import A100, CPU, GPU, KINDS, stack

RECORDED = REPOSITORY / "tests" / "recorded" / "state"
STACK_FILE, STATE_FILE, CLOUD_FILE = "stack.yaml", "state.json", "cloud.json"

_RESERVATIONS = {"gke": "held", "eks": "cr-0a1b2c3d4e5f60718", "aks": "/subscriptions/s/groups/held"}
_OVERRIDES = {"gke": {"max_pods_per_node": 64}, "eks": {"version": "1.36"}, "aks": {"maxPods": 64}}
# Where the program's files were.
_LOCAL_KEYS = ("sourcePosition", "stackTrace")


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


def record(kind, folder):
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(Path(scratch), every_kind_of_pool(kind))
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
        record(each, release / each)
