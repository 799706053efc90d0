"""The promises that keep a task off a pool."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from flyte_fleet.documents.document import dig
from flyte_fleet.findings import Where, listed
from flyte_fleet.flyte.devices import find_device
from flyte_fleet.flyte.values import INLINE, INLINE_K8S
from flyte_fleet.installation import PoolTraits
from flyte_fleet.kube.resources import GPU
from flyte_fleet.kube.taints import Taint, Toleration
from flyte_fleet.platforms import keys
from flyte_fleet.proof.placer import Placement
from flyte_fleet.proof.probes import Probe, zero_gpu_task
from flyte_fleet.proof.subject import Subject
from flyte_fleet.proof.wording import describe
from flyte_fleet.routing.by_size import SizeTable
from flyte_fleet.routing.policy import FIRST_MINOR

_DEFAULT_GPU = (*INLINE, "task_resources", "defaults", "gpu")


class _Trespass(NamedTuple):
    id: str
    # Completes "can run on the pool, ...".
    because: str
    # The taint that should have stopped it.
    guard: Taint | None


def check_exclusion(subject: Subject, probe: Probe, placement: Placement) -> None:
    for name in placement.eligible:
        pool = subject.pools[name]
        for trespass in _trespasses(subject, probe, pool):
            if not subject.has_reported(trespass.id, pool):
                _report(subject, probe, placement, pool, trespass)
        if subject.can_have_policy and not subject.is_autopilot and not probe.task.pod_template_name:
            _check_size(subject, probe, placement, pool)


def check_zero_gpus(subject: Subject) -> None:
    """A count of zero, where a task leaves it out elsewhere."""
    if subject.is_autopilot:
        return
    probe = Probe(zero_gpu_task())
    placement = subject.placer.place(probe.task)
    if subject.can_have_policy:
        check_exclusion(subject, probe, placement)
    elif any(subject.pools[name].gpus and not subject.pools[name].existing for name in placement.eligible):
        subject.report(
            "zero-gpu-task",
            'Flyte 1 gives the GPU tolerations to a task with an inline pod template and gpu="0", '
            f"so it can run on a GPU pool. The routing policy prevents that from Kubernetes 1.{FIRST_MINOR}",
            "In such a task, leave the GPU count out.",
        )


def _trespasses(subject: Subject, probe: Probe, pool: PoolTraits) -> Iterator[_Trespass]:
    task, named_pool = probe.task, probe.task.pod_template_name
    # On Autopilot a pool is only its selectors, and two pools may have the same.
    if named_pool and named_pool != pool.name and not subject.is_autopilot:
        yield _Trespass("template-escapes-pool", f"though it names {named_pool}", None)
        return
    if pool.closed and not subject.is_autopilot:
        yield _Trespass("closed-pool-open", "which should admit no new task", keys.DRAINING_TAINT)
    if pool.opt_in and named_pool != pool.name:
        yield _Trespass("opt-in-pool-open", "which is opt-in", Taint(keys.OPT_IN, pool.name))
    # Autopilot itself adds the toleration to a pod that selects spot. A warning says so.
    if pool.interruptible_only and not task.interruptible and not (subject.is_autopilot and named_pool):
        yield _Trespass("task-on-spot", "which is spot, though it is not interruptible", keys.SPOT_TAINT)
    if pool.gpus and not task.requests.gpus:
        yield _Trespass("cpu-task-on-gpu", "which has GPUs", keys.GPU_TAINT)
    elif pool.gpus and not named_pool:
        finding_id = "wrong-accelerator" if task.accelerator else "default-accelerator-missed"
        if pool.accelerator != (probe.accelerator or subject.default_accelerator):
            key = subject.config.gpu_device_node_label
            value = subject.installation.pools[pool.name][0].labels.get(key, _usual_label(str(pool.accelerator)))
            yield _Trespass(finding_id, f"which has {pool.accelerator}", Taint(key, value))
        elif pool.partition != task.partition:
            guard = Taint(subject.config.gpu_partition_size_node_label, pool.partition) if pool.partition else None
            yield _Trespass(finding_id, f"which has {pool.partition or 'whole'} GPUs", guard)


def _usual_label(accelerator: str) -> str:
    device = find_device(accelerator)
    return device.label if device else accelerator


def _report(subject: Subject, probe: Probe, placement: Placement, pool: PoolTraits, trespass: _Trespass) -> None:
    message = f"a task ({describe(probe.task)}) can run on the pool {pool.name}, {trespass.because}"
    taints = subject.installation.pools[pool.name][0].taints
    present = next((taint for taint in taints if trespass.guard and taint.key == trespass.guard.key), None)
    if placement.demands and placement.demands.requests.get(GPU) and not probe.task.requests.gpus:
        fix = "Remove the default GPU, from task_resources.defaults or flyte.pod_template."
        subject.report(
            trespass.id, f"{message}: Flyte gives every task a GPU", fix, pool, subject.where_in_values(*_DEFAULT_GPU)
        )
    elif present:
        fix = "Remove that toleration from your values or flyte.pod_template. The fleet adds those that tasks need."
        where = _where_tolerated(subject, present)
        subject.report_break(trespass.id, f"{message}: the pod tolerates {present}", fix, pool, "", where)
    elif trespass.guard:
        message += f": the pool lacks the taint {trespass.guard}"
        subject.report_break(trespass.id, message, "Restore the taint.", pool, f"the taint {trespass.guard}")
    else:
        fix = "Remove any selector of yours on the fleet's keys, and restore the pool's labels."
        subject.report_break(trespass.id, f"{message}: no selector keeps it off", fix, pool, "")


def _where_tolerated(subject: Subject, taint: Taint) -> Where | None:
    for source in reversed(subject.installation.value_sources):
        for path in source.lines:
            entry = dig(source.data, *path) if path[: len(INLINE_K8S)] == INLINE_K8S else None
            is_toleration = isinstance(entry, dict) and {"key", "operator"} & entry.keys() and "values" not in entry
            if is_toleration and Toleration.from_manifest(entry or {}).tolerates(taint):
                return source.where(*path)
    return None


def _lacked_labels(subject: Subject, pool: PoolTraits, other: PoolTraits) -> list[str]:
    """The routing policy compares only pools that agree on these."""
    config = subject.config
    ours, theirs = (subject.installation.pools[one.name][0].labels for one in (pool, other))
    compared = (keys.ROLE, config.gpu_device_node_label, config.gpu_partition_size_node_label, keys.CAPACITY)
    return [f"the label {key}={theirs[key]}" for key in compared if key in theirs and key not in ours]


def _check_size(subject: Subject, probe: Probe, placement: Placement, pool: PoolTraits) -> None:
    smaller = placement.pod and subject.smaller_that_holds(pool, placement.pod["spec"])
    if not smaller or not placement.pod:
        return
    table = subject.placer.table
    message = f"a task ({describe(probe.task)}) can block a node of {pool.name}, though {smaller.name} holds it"
    if isinstance(table, SizeTable) and not table.is_movable(placement.pod["spec"]):
        subject.report(
            "routing-skips-tasks",
            f"{message}: the routing policy leaves alone a pod that has placement rules of its own",
            "Remove your node selectors and affinity from Flyte's values and flyte.pod_template, or use opt_in.",
            pool,
        )
    else:
        lacking = _lacked_labels(subject, pool, smaller)
        labelled = pool if (pool.existing and lacking) or not smaller.existing else smaller
        restores = listed(lacking if labelled is pool else _lacked_labels(subject, smaller, pool))
        subject.report_break("small-task-on-big-node", message, "Restore the routing policy.", labelled, restores)
