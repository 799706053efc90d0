"""What `fabric` adds to a pool's PodTemplate, and the objects that the fabric needs in the cluster."""

from __future__ import annotations

from collections.abc import Sequence

from flyte_fleet.clouds.capacity import Fabric
from flyte_fleet.documents.document import Json, dig
from flyte_fleet.findings import FleetError, fault
from flyte_fleet.flyte.templates import DEFAULT, PRIMARY, container_named, merge_specs
from flyte_fleet.flyte.versions import Trait
from flyte_fleet.keys import DOMAIN, MANAGED_BY
from flyte_fleet.kube.resources import CPU, MEMORY, is_huge_pages, write_amounts
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.spec.declaration import Declaration

# A task may mount /dev/shm too, as flytekit's PyTorch does by default. Flyte and Kubernetes refuse a path that is
# written twice, but compare paths as text. So with the last slash both are mounted, and the task's own is on top.
_SHARED_MEMORY_PATH = "/dev/shm/"
_SHARED_MEMORY_VOLUME = f"{DOMAIN}-shared-memory"


def fabric_of(pool: PlannedPool, declaration: Declaration) -> Fabric | None:
    hardware = pool.hardware
    return declaration.platform.capacity.fabric(hardware.machine, hardware) if hardware.fabric else None


def fabric_requests(pool: PlannedPool, declaration: Declaration) -> dict[str, int]:
    """Return the resources that the pool's PodTemplate asks for."""
    fabric = fabric_of(pool, declaration)
    requests = fabric.requests if fabric else {}
    return {name: amount for name, amount in requests.items() if pool.is_node_group or not is_huge_pages(name)}


def with_fabric(base: Json, pool: PlannedPool, declaration: Declaration) -> Json:
    """Return the user's pod spec with what a task needs to use the pool's fabric. What the user has set stays.

    It all goes in the container named `primary`. Flyte merges `default` into sidecars too, and each would ask again.
    """
    fabric = fabric_of(pool, declaration)
    if fabric is None:
        return base
    primary, default = container_named(base, PRIMARY), container_named(base, DEFAULT) or {}
    # Flyte reads a task's default size from `primary` alone if there is one.
    inherited = {side: amounts for side in ("requests", "limits") if (amounts := dig(default, "resources", side))}
    primary = primary or {"name": PRIMARY, **({"resources": inherited} if inherited else {})}
    theirs = merge_specs(default, primary)
    container: Json = {}
    pod: Json = {}
    named = _resource_names(theirs)
    wanted = {name: amount for name, amount in fabric_requests(pool, declaration).items() if name not in named}
    if wanted:
        container["resources"] = {"limits": write_amounts(wanted), "requests": write_amounts(wanted)}
    if any(map(is_huge_pages, wanted)) and not _resource_names(primary) & {CPU, MEMORY}:
        # Kubernetes refuses huge pages without CPU or memory, even in a template. Flyte reads a request of 0 as none.
        container["resources"]["requests"][CPU] = "0"
    if fabric.claims:
        _require_claims(pool, fabric, declaration)
        container.setdefault("resources", {})["claims"] = [{"name": name} for name in fabric.claims]
        pod["resourceClaims"] = [{"name": name, "resourceClaimTemplateName": name} for name in fabric.claims]
    added = dig(theirs, "securityContext", "capabilities", "add") or ()
    if capabilities := [name for name in fabric.capabilities if name not in added]:
        container["securityContext"] = {"capabilities": {"add": capabilities}}
    mounted = {str(dig(mount, "mountPath")).rstrip("/") for mount in theirs.get("volumeMounts") or ()}
    if _SHARED_MEMORY_PATH.rstrip("/") not in mounted:
        # A container's own is 64Mi, too little for NCCL. Without a sizeLimit, this one is as large as the pod's memory.
        container["volumeMounts"] = [{"mountPath": _SHARED_MEMORY_PATH, "name": _SHARED_MEMORY_VOLUME}]
        pod["volumes"] = [{"emptyDir": {"medium": "Memory"}, "name": _SHARED_MEMORY_VOLUME}]
    for path, on_node in fabric.host_paths.items():
        if path not in mounted:
            name = DOMAIN + path.replace("/", "-")
            container.setdefault("volumeMounts", []).append({"mountPath": path, "name": name, "readOnly": True})
            pod.setdefault("volumes", []).append({"hostPath": {"path": on_node}, "name": name})
    others = [other for other in base.get("containers") or () if other["name"] != PRIMARY]
    return {**merge_specs(base, pod), "containers": [*others, merge_specs(primary, container)]}


def _resource_names(container: Json) -> set[str]:
    return {name for side in ("requests", "limits") for name in dig(container, "resources", side) or ()}


def _require_claims(pool: PlannedPool, fabric: Fabric, declaration: Declaration) -> None:
    """Raise FleetError if this version of Flyte would drop the PodTemplate's resource claims."""
    if not declaration.flyte_version.has(Trait.KEEPS_RESOURCE_CLAIMS):
        message = (
            f"a task gets {fabric.name} by a resource claim, which Flyte {declaration.flyte_version} cannot pass on"
        )
        fix = "Set flyte.version to 1.16.4 or later, or remove `fabric`."
        raise FleetError([fault(declaration.source.where("pools", pool.name, "fabric"), message, fix)])


def fabric_manifests(pools: Sequence[PlannedPool], declaration: Declaration) -> tuple[Json, ...]:
    """Return the cloud's objects, such as a device plugin. An existing pool has its own already."""
    created = {pool.name: pool.hardware for pool in pools if pool.hardware.fabric and not pool.traits.read_only}
    rules, location = declaration.platform.capacity, declaration.spec.cluster.location
    return tuple(rules.fabric_manifests(created, location)) if created else ()


def claim_templates(pools: Sequence[PlannedPool], declaration: Declaration, namespace: str) -> tuple[Json, ...]:
    """Return the ResourceClaimTemplates that must exist in a namespace where tasks run."""
    fabrics = filter(None, (fabric_of(pool, declaration) for pool in pools))
    specs = {name: spec for fabric in fabrics for name, spec in fabric.claims.items()}
    return tuple(
        {
            "apiVersion": "resource.k8s.io/v1",
            "kind": "ResourceClaimTemplate",
            "metadata": {"name": name, "namespace": namespace, "labels": dict(MANAGED_BY)},
            "spec": spec,
        }
        for name, spec in sorted(specs.items())
    )
