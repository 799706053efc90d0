"""A fleet for jobs, and jobs on it."""

import json
from pathlib import Path

import yaml

from flyte_fleet.flyte.jobs import ROLES, Job, Role
from flyte_fleet.flyte.task import Task, TaskResources
from flyte_fleet.kube.quantity import Quantity
from flyte_fleet.kube.taints import Toleration
from tests.support.fleets import MACHINES, SMALL_GPU, fleet

PLUGINS = sorted(ROLES)
_RECORDED = Path(__file__).parents[1] / "recorded"
_RESOURCE_NAMES = {"cpu": "cpu", "memory": "memory", "gpus": "nvidia.com/gpu"}


def job_fleet(kind="eks", major=1, minor=36, plugins=PLUGINS, **edits):
    """Return stack data with a pool for each way of asking. `edits` are more keys, or more pools, by pool name."""
    cpu, gpu, four, a100 = MACHINES[kind]
    pools = {
        "cpu": {"machine": cpu},
        "gpu": {"machine": gpu, "taints": ["team=ml:NoSchedule"]},
        "big": {"machine": four, "taints": ["dedicated:NoExecute"]},
        "spot": {"machine": gpu, "spot": True, "taints": ["cheap=yes:NoSchedule"]},
        "a100": {"machine": a100, "taints": ["owner=vision:NoSchedule"]},
        "own": {"machine": four, "opt_in": True, "taints": ["booked=yes:NoSchedule"]},
    }
    pools = {name: {"max": 2} | pools.get(name, {}) | edits.get(name, {}) for name in pools | edits}
    return fleet(kind, major, minor, pools, {"default_accelerator": SMALL_GPU[kind], "plugins": list(plugins)})


def size(gpus=None, cpu="1", memory="2Gi"):
    return TaskResources(gpus, Quantity.parse(cpu), Quantity.parse(memory))


def gpu_job(plugin, gpus=1, **task):
    """Return a job whose workers alone ask for GPUs."""
    worker, helper, *_ = ROLES[plugin]
    return Job(plugin, Task(size(), **task), {worker: Role(size(gpus)), helper: Role(size())})


def read_job(keys):
    """Return the job of a recorded case."""

    def sized(given):
        return size(given.get("gpus"), given["cpu"], given["memory"])

    task = keys["task"]
    roles = {
        name: Role(
            sized(role),
            role.get("accelerator"),
            None,
            role.get("node_selector", {}),
            tuple(map(Toleration.from_manifest, role.get("tolerations", ()))),
        )
        for name, role in keys["roles"].items()
    }
    others = {key: task[key] for key in ("accelerator", "interruptible", "pod_template_name") if key in task}
    return Job(keys["plugin"], Task(sized(task), **others), roles)


def recorded_jobs():
    """Yield what Flyte's plugins built: the config that they were given, and then one job's case."""
    for file in sorted((_RECORDED / "job-pods").glob("*.jsonl")):
        config, *cases = map(json.loads, file.read_text().splitlines())
        for case in cases:
            yield config, case | {"id": f"{file.stem}-{case['id']}"}


def as_spark_submits(recorded, role):
    """Return the spec that Spark makes from the application's pod template, if it has one, and its own settings."""
    template = recorded.get("template", {})
    amounts = {name: str(role[key]) for key, name in _RESOURCE_NAMES.items() if key in role}
    resources = {side: template.get("resources", {}).get(side, {}) | amounts for side in ("requests", "limits")}
    placement = {key: template[key] for key in ("nodeSelector", "tolerations", "affinity") if key in template}
    return {"containers": [{"name": "spark", "image": "spark", "resources": resources}], **placement}


def after_spark_webhook(spec, recorded):
    """Return the spec after the operator's webhook, which merges selectors, adds tolerations and replaces affinity."""
    return spec | {
        "nodeSelector": spec.get("nodeSelector", {}) | recorded.get("nodeSelector", {}),
        "tolerations": [*spec.get("tolerations", ()), *recorded.get("tolerations", ())],
        **({"affinity": recorded["affinity"]} if "affinity" in recorded else {}),
    }


def released_policy(stack):
    """Return the policy and binding that release 0.1.0 rendered for a shipped stack."""
    return list(yaml.safe_load_all((_RECORDED / "policies" / "0.1.0" / f"{stack}.yaml").read_text()))
