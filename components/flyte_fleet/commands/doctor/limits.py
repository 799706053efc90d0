"""Flyte 1's `task_resources`: limits that reject a task or trim it, and defaults that surprise."""

from __future__ import annotations

from collections.abc import Iterator

from flyte_fleet.commands.doctor.trial import Trial
from flyte_fleet.findings import listed
from flyte_fleet.flyte.options import TASK_RESOURCE_KEYS
from flyte_fleet.flyte.task import Task
from flyte_fleet.flyte.written import Edits, Keys
from flyte_fleet.kube.quantity import Quantity
from flyte_fleet.kube.resources import GPU, read_amounts
from flyte_fleet.lint.causes import Cause
from flyte_fleet.lint.option_traps import TASK_RESOURCES
from flyte_fleet.proof.reach import trimmed
from flyte_fleet.proof.wording import describe

LIMITS: Keys = (TASK_RESOURCES, "limits")
DEFAULTS: Keys = (TASK_RESOURCES, "defaults")
_KEY_OF = {resource: key for key, resource in TASK_RESOURCE_KEYS.items()}


def _built_in(trial: Trial) -> dict[str, Quantity]:
    """The limits in force that the user did not set, by their key."""
    limits = {_KEY_OF[name]: limit for name, limit in trial.config.limits.items()}
    return {key: limit for key, limit in limits.items() if not trial.written.find(*LIMITS, key)}


def _said(limits: dict[str, Quantity]) -> str:
    return listed([f"{key}: {limit}" for key, limit in limits.items()])


def without_limits(trial: Trial) -> Edits:
    return {(*LIMITS, _KEY_OF[name]): 0 for name in trial.config.limits}


def over_limits(trial: Trial, task: Task) -> Cause | None:
    """For a task that Flyte rejects at registration, or trims."""
    asked: dict[str, Quantity] = {}
    for side in (task.requests, task.limits):
        gpus = None if side.gpus is None else Quantity.parse(side.gpus)
        given = {"cpu": side.cpu, "memory": side.memory, "gpu": gpus, "ephemeralStorage": side.ephemeral_storage}
        asked |= {key: max(amount, asked.get(key, amount)) for key, amount in given.items() if amount is not None}
    limits = {_KEY_OF[name]: limit for name, limit in trial.config.limits.items()}
    passed = {key: limit for key, limit in limits.items() if asked.get(key, limit) > limit}
    placement, built_in = trial.place(task), _built_in(trial)
    if not passed or (placement.rejected and "platform configuration" not in placement.rejected.message):
        return None
    whose = "Flyte's built-in task_resources.limits" if passed.keys() <= built_in.keys() else "task_resources.limits"
    edits: Edits = {(*LIMITS, key): 0 for key in built_in} | {
        (*LIMITS, key): str(asked[key]) for key in passed if key not in built_in
    }
    advice = "Raise them. A limit that is left out keeps its built-in value, and 0 means no limit."
    where = trial.written.where(*LIMITS, next(iter(passed)))
    if placement.rejected:
        message = f"{whose} allow only {_said(passed)}, so registration refuses a task ({describe(task)})"
        return Cause("limit-rejects-task", message, advice, where, edits)
    lowered = listed(trimmed(task, placement))
    message = f"{whose} allow only {_said(passed)}, so a task ({describe(task)}) runs with {lowered}, without a word"
    return Cause("limit-trims-task", message, advice, where, edits)


def limit_traps(trial: Trial) -> Iterator[Cause]:
    config, written = trial.config, trial.written

    def binds(key: str, limit: Quantity) -> bool:
        ((name, most),) = read_amounts({TASK_RESOURCE_KEYS[key]: str(limit)}).items()
        sizes = [group.node.allocatable.get(name, 0) for group in trial.groups]
        return trial.is_autopilot or not sizes or max(sizes) > most

    if tight := {key: limit for key, limit in _built_in(trial).items() if binds(key, limit)}:
        message = (
            f"Flyte's built-in task_resources.limits apply ({_said(tight)}): it rejects a task that requests more, "
            "and trims one whose limit is higher"
        )
        edits: Edits = {(*LIMITS, key): 0 for key in tight}
        yield Cause("built-in-limits", message, "Set your own. 0 means no limit.", written.where(*LIMITS), edits)
    for name, default in config.defaults.items():
        key, limit = _KEY_OF[name], config.limits.get(name)
        if limit and default > limit and written.find(*DEFAULTS, key):
            message = f"the default {key}, {default}, is above the limit, so tasks get {limit} without a word"
            edits = {(*LIMITS, key): 0 if key in _built_in(trial) else str(default)}
            yield Cause("default-above-limit", message, "Raise the limit.", written.where(*DEFAULTS, key), edits)


def default_gpu(trial: Trial) -> Iterator[Cause]:
    if GPU in trial.config.defaults:
        message = 'task_resources.defaults.gpu gives a GPU to every plain task, even one that asks for gpu="0"'
        advice = "Remove it, and let each task ask for its GPUs."
        yield Cause(
            "gpu-for-every-task", message, advice, trial.written.where(*DEFAULTS, "gpu"), {(*DEFAULTS, "gpu"): None}
        )
