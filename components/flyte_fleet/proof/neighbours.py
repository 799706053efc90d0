"""Checks of what surrounds the tasks: other pods, the device plugin, and nodes outside the fleet."""

from __future__ import annotations

import json

from flyte_fleet import keys
from flyte_fleet.documents.document import Json, dig
from flyte_fleet.findings import listed
from flyte_fleet.flyte.task import Rejected, Task
from flyte_fleet.flyte.values import server_pods
from flyte_fleet.kube.pods import Demands
from flyte_fleet.kube.resources import GPU
from flyte_fleet.placement.installation import PoolTraits
from flyte_fleet.placement.placer import Placement, closest_refusals
from flyte_fleet.proof.context import ProofContext
from flyte_fleet.proof.samples import SMALL, sized

_SERVER_VALUES = {"server": ("deployment", "extraPodSpec"), "console": ("console",)}


def may_run_elsewhere(context: ProofContext, placement: Placement) -> bool:
    """Return whether nodes outside the fleet can take the pod: it needs no GPU and none of the fleet's labels."""
    demands = placement.demands
    if demands is None or placement.denied or demands.requests.get(GPU):
        return False
    needed = (rule for rule in demands.requirements() if not rule.admits(None))
    return not any(rule.key.startswith(f"{keys.DOMAIN}/") or rule.key in context.template_keys for rule in needed)


def check_tasks_stay(context: ProofContext) -> None:
    """Check that a task without GPUs runs in the fleet if that has a CPU pool, and otherwise outside it."""
    placement = context.placer.place(sized(Task(), SMALL))
    if context.installation.makes_node_per_pod:
        return
    if placement.demands is None or placement.denied or placement.demands.requests.get(GPU):
        return
    cpu_pools = [
        pool
        for pool in context.pools.values()
        if not (pool.gpus or pool.opt_in or pool.interruptible_only or pool.closed)
    ]
    leaves = may_run_elsewhere(context, placement)
    if not cpu_pools and not leaves:
        message = "no pool takes ordinary tasks without GPUs, and a selector keeps them off the cluster's other nodes"
        context.report("cpu-tasks-stranded", message, "Add a CPU pool, or remove the selector.")
    if cpu_pools and leaves:
        message = "tasks can run on nodes outside the fleet, beside Flyte's own server"
        unlabelled = [
            pool
            for pool in context.pools.values()
            if pool.read_only and keys.ROLE not in context.installation.pools[pool.name][0].labels
        ]
        for pool in unlabelled or cpu_pools[:1]:
            cause = f", since {pool.name} lacks the label {keys.ROLE}" if pool.read_only else ""
            label = f"the label {keys.ROLE}={keys.ROLE_TAINT.value}"
            context.report_violation(
                "task-leaves-fleet", message + cause, "Restore default-node-selector.", pool, label
            )


def check_other_pods(context: ProofContext) -> None:
    """Check that neither an ordinary pod nor Flyte's own server can run on the fleet's pools."""
    if context.installation.makes_node_per_pod:
        return
    try:
        own_pods = server_pods(context.installation.values, context.config.version)
    except Rejected as error:
        context.report(
            "config-rejected", error.message, "Correct the value.", where=context.where_in_values(*error.path)
        )
        return
    for name in context.placer.feasible(Demands.of({})):
        message = f"any pod can run on the pool {name}: it lacks the taint {keys.ROLE_TAINT}"
        context.report_violation(
            "foreign-pod-on-pool", message, "Restore the taint.", context.pools[name], keys.ROLE_TAINT
        )
    for part, spec in own_pods.items():
        for name in context.placer.feasible(Demands.of(spec)):
            context.report_violation(
                "foreign-pod-on-pool",
                f"Flyte's own {part} can run on the pool {name}, where it would keep a node from scaling down",
                "Remove its tolerations, so that it runs on the cluster's own nodes.",
                context.pools[name],
                "",
                context.where_in_values(*_SERVER_VALUES.get(part, (f"flyte{part}",)), "tolerations"),
            )


def check_device_plugin(context: ProofContext) -> None:
    """Check that one device plugin, with the right config, runs on each pool that needs it, and none elsewhere."""
    manifests = context.installation.manifests
    plugins = {
        manifest["metadata"]["name"]: Demands.of(manifest["spec"]["template"]["spec"])
        for manifest in manifests
        if manifest["kind"] == "DaemonSet" and manifest["metadata"]["name"].startswith(keys.DEVICE_PLUGIN)
    }
    configs = {
        manifest["metadata"]["name"]: manifest["data"] for manifest in manifests if manifest["kind"] == "ConfigMap"
    }
    hosts = {name: set(context.placer.feasible(demands)) for name, demands in plugins.items()}
    for pool in context.pools.values():
        running = [name for name in plugins if pool.name in hosts[name]]
        if len(running) > pool.needs_device_plugin:
            needs = "only one" if pool.needs_device_plugin else "none"
            message = f"{listed(running)} would run on the pool {pool.name}, which needs {needs}"
            context.report(
                "device-plugin-misplaced", message, "Remove the label from the pool that the DaemonSet selects.", pool
            )
        elif pool.needs_device_plugin and not running:
            nodes = context.installation.pools[pool.name]
            refusals = min((closest_refusals(demands, nodes) for demands in plugins.values()), key=len, default=None)
            cause = "; ".join(refusal.message for refusal in refusals) if refusals else "there is no DaemonSet"
            message = f"no device plugin runs on the pool {pool.name}, so it advertises no GPU: {cause}"
            context.report("device-plugin-missing", message, "Restore it, or remove what keeps it off.", pool)
        elif running and not _divides_as(pool, configs.get(running[0])):
            message = f"the device plugin on {pool.name}, {running[0]}, does not advertise its {pool.gpus} GPUs"
            context.report("device-plugin-missing", message, f"Restore the label {keys.PLUGIN_CONFIG}.", pool)


def _divides_as(pool: PoolTraits, config_map: Json | None) -> bool:
    """Return whether the plugin's config partitions or time-slices cards as the pool declares."""
    config = json.loads(next(iter(config_map.values()))) if config_map else {}
    replicas = dig(config, "sharing", "timeSlicing", "resources", 0, "replicas")
    return bool(replicas == pool.time_slices) and (dig(config, "flags", "migStrategy") == "single") == bool(
        pool.partition
    )
