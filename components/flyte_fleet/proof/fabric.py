"""Checks that a task which trains across nodes gets the pool's fabric, and wastes none of the node."""

from __future__ import annotations

from collections.abc import Iterator

from flyte_fleet.documents.document import Json, dig
from flyte_fleet.findings import Finding, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.flyte.templates import PRIMARY, container_named
from flyte_fleet.kube.resources import GPU, is_extended, is_huge_pages
from flyte_fleet.placement.installation import PoolTraits, Workload
from flyte_fleet.placement.placer import Placement
from flyte_fleet.proof.context import ProofContext
from flyte_fleet.proof.wording import template_argument


def _fabric_parts(container: Json | None) -> set[str]:
    """Return the names of the container's resource claims, and of the devices that it asks for besides GPUs."""
    limits = dig(container, "resources", "limits") or {}
    claims = {str(dig(claim, "name")) for claim in dig(container, "resources", "claims") or ()}
    return claims | {name for name in limits if is_extended(name) and name != GPU and limits[name] != "0"}


def _template_container(context: ProofContext, pool: PoolTraits) -> Json | None:
    return container_named(dig(context.placer.templates.get(pool.name), "template", "spec") or {}, PRIMARY)


def has_fabric(context: ProofContext, placement: Placement, pool: PoolTraits) -> bool:
    """Return whether the pod's main container asks for all of the fabric that the pool's PodTemplate does."""
    main = dig(placement.pod, "spec", "containers", 0)
    return _fabric_parts(_template_container(context, pool)) <= _fabric_parts(main)


def check_fabric_use(context: ProofContext, workload: Workload, placement: Placement, what: str) -> Iterator[Finding]:
    """Yield a warning if a job's pods miss the fabric of the pool that they run on, or hold it with GPUs to spare."""
    pools = [context.pools[name] for name in placement.eligible if context.pools[name].fabric]
    if not (pools and placement.demands):
        return
    pool, gpus = pools[0], placement.demands.requests.get(GPU, 0)
    if not has_fabric(context, placement, pool):
        if (workload.replicas or 1) > 1:
            is_named = workload.task.pod_template_name == pool.name
            cause = "its plugin drops the PodTemplate's request" if is_named else "it does not name the pool"
            message = f"{what} can run on the pool {pool.name} without its {pool.fabric}, since {cause}"
            argument = template_argument(context.config.version)
            fix = "Use a PyTorch, MPI or Ray job." if is_named else f'Give the task {argument}="{pool.name}".'
            yield finding("fabric-unused", message, fix, workload.where)
        return
    requests = placement.demands.requests
    holding = (size for size in context.sizes_of(pool) if all(requests.get(key, 0) <= size[key] for key in size))
    on_node = next((size[GPU] for size in holding), pool.gpus)
    if gpus < on_node:
        message = (
            f"each pod of {what} takes all the {pool.fabric} of a node in {pool.name}, and only {gpus} of its "
            f"{on_node} GPUs. No other task that names the pool can use the rest"
        )
        fix = f"Ask for {on_node} GPUs in each pod, or run it on a pool without `fabric`."
        yield finding("fabric-part-of-node", message, fix, workload.where)


def sidecar_fix(context: ProofContext, pool_name: str | None, placement: Placement) -> str | None:
    """Return the fix if Flyte 1.16 has given the request for the pool's fabric to the task's other containers too."""
    pool = context.pools.get(pool_name or "")
    others = (dig(placement.pod, "spec", "containers") or ())[1:]
    if not (pool and pool.fabric and any(map(_fabric_parts, others))):
        return None
    limits = dig(_template_container(context, pool), "resources", "limits") or {}
    zeros = listed([f'"{name}": 0' for name in limits if name != GPU and (is_extended(name) or is_huge_pages(name))])
    return f"Flyte asks for the {pool.fabric} in every container. Give each other one {zeros} as requests and limits."
