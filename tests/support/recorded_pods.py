"""The pods that a real Flyte server made in `make e2e`, with the stack and the task that led to each."""

import json
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "recorded" / "pods"
# They differ from run to run, and none bears on placement.
_LEFT_OUT = ("args", "command", "env", "name", "volumeMounts", "volumes")


def record_pods(config, tasks_and_pods):
    """The first line has the stack. Each other line has a task, as a workload, and its pod's spec."""
    lines = [config, *({"task": as_workload(task), "spec": _steady(pod["spec"])} for task, pod in tasks_and_pods)]
    path = FOLDER / f"flyte-{config['flyte']['version']}.jsonl"
    path.write_text("".join(f"{json.dumps(line, sort_keys=True)}\n" for line in lines))


def read_pods(path):
    config, *pods = map(json.loads, path.read_text().splitlines())
    return config, pods


def as_workload(task):
    """Return the keys of a workload that describes the task."""

    def sizes(resources):
        return {name: size if name == "gpus" else str(size) for name, size in vars(resources).items() if size}

    others = ("accelerator", "partition", "interruptible", "pod_template_name", "node_selector")
    keys = {"limits": sizes(task.limits)} | {name: getattr(task, name) for name in others}
    return sizes(task.requests) | {name: value for name, value in keys.items() if value}


def _steady(spec):
    def kept(block):
        return {key: value for key, value in block.items() if key not in _LEFT_OUT}

    return kept(spec) | {"containers": list(map(kept, spec["containers"]))}
