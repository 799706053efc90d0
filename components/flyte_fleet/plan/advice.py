"""Warnings about a declaration that no emitted object shows."""

from __future__ import annotations

from collections.abc import Iterator

from flyte_fleet import keys
from flyte_fleet.documents.document import where_set
from flyte_fleet.documents.secrets import secret_paths
from flyte_fleet.findings import Finding, KeyPath, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.flyte.templates import DEFAULT, PRIMARY
from flyte_fleet.flyte.values import INLINE_K8S
from flyte_fleet.flyte.versions import Trait
from flyte_fleet.kube.resources import GPU
from flyte_fleet.plan.cloud_identity import gke_start
from flyte_fleet.plan.planned import Plan, PlannedPool
from flyte_fleet.plan.pools import zone_count
from flyte_fleet.spec.declaration import Declaration


def advise(plan: Plan) -> Iterator[Finding]:
    declaration = plan.declaration
    for pool in plan.created_pools:
        yield from _advise_on(pool, plan)
    yield from _architectures(plan)
    named_template = where_set(declaration.user_values, *INLINE_K8S, "default-pod-template-name")
    if named_template and not declaration.spec.flyte.pod_template:
        message = "a task that names a pool gets that pool's PodTemplate in place of your default one, never both"
        fix = "Move your template's pod spec to flyte.pod_template, and remove this key."
        yield finding("default-template-replaced", message, fix, named_template)
    yield from _dropped_containers(plan)
    yield from _plain_secrets(declaration)
    yield from _idle_keys(declaration)
    for layer in declaration.user_values:
        if not (layer.lines or layer.prefix):
            message = "this file is one of flyte.values_files, and holds no values"
            yield finding("empty-values-file", message, "Write its values, or `{}` if it has none.", layer.where())


def _architectures(plan: Plan) -> Iterator[Finding]:
    usable = [pool.traits for pool in plan.pools if not pool.traits.closed]
    on_x86 = {traits.accelerator for traits in usable if traits.arch == "amd64" and not traits.opt_in}
    x86_gpus = [traits.name for traits in usable if traits.arch == "amd64" and traits.gpus]
    for traits in (traits for traits in usable if traits.arch != "amd64" and not traits.opt_in):
        if traits.accelerator in on_x86:
            message = (
                f"the pool {traits.name} is Arm and takes the same tasks as x86 pools, so every image must run on both"
            )
            yield finding("mixed-architectures", message, "Give it `opt_in: true`.", traits.where, traits.name)
        elif x86_gpus and not traits.gpus:
            which = (
                "interruptible tasks without GPUs run" if traits.interruptible_only else "every task without GPUs runs"
            )
            message = (
                f"the fleet has no x86 CPU pool, so {which} on Arm, in {traits.name}. GPU tasks run on x86, in "
                f"{listed(x86_gpus)}, so an image that both use must be built for both"
            )
            fix = f"Add an x86 CPU pool and give {traits.name} `opt_in: true`, or build images for linux/arm64 too."
            yield finding("mixed-architectures", message, fix, traits.where, traits.name)


def _plain_secrets(declaration: Declaration) -> Iterator[Finding]:
    source, encrypt = declaration.source, "with `pulumi config set --secret --path`"
    places = [(layer, f"Move it to flyte.secret_values {encrypt}.") for layer in declaration.user_values]
    places.append((source.under("flyte", "pod_template"), "Put it in a Kubernetes Secret, and refer to that."))
    if source.where("flyte", "secret_values").line:
        places.append((source.under("flyte", "secret_values"), f"Set it again {encrypt}."))
    for document, fix in places:
        for path in secret_paths(document.data):
            yield finding("plain-secret", "this looks like a secret, in plain text", fix, document.where(*path))


def _idle_keys(declaration: Declaration) -> Iterator[Finding]:
    """Keys that a stack shares with its siblings on other clusters, and that change nothing on this one."""
    spec, platform = declaration.spec, declaration.platform
    idle: list[tuple[KeyPath, str | None, str]] = []
    if platform.kind == "gke" and spec.cluster.device_plugin == "external":
        idle.append((("cluster", "device_plugin"), None, "it runs its own device plugin"))
    if platform.kind == "gke-autopilot":
        anywhere = "it chooses the zone, unless a task selects one"
        idle += [(("cluster", "zones"), None, anywhere)] if spec.cluster.zones else []
        for name, pool in sorted(spec.pools.items()):
            reasons = {
                "zones": pool.zones and anywhere,
                "max": pool.max and "only your quota limits its nodes",
                "small_tasks": pool.small_tasks == "allow" and "it makes a node to fit each task",
            }
            idle += [(("pools", name, key), name, reason) for key, reason in reasons.items() if reason]
    for path, pool_name, reason in idle:
        message = f"{path[-1]} does nothing on {platform.title}: {reason}"
        yield finding("key-does-nothing", message, "Remove the key.", declaration.source.where(*path), pool_name)


def _dropped_containers(plan: Plan) -> Iterator[Finding]:
    declaration = plan.declaration
    pod_spec = declaration.spec.flyte.pod_template or {}
    # Under these names a container is only a base for Flyte's own.
    bases = {"containers": (DEFAULT, PRIMARY)}
    if not declaration.flyte_version.has(Trait.KEEPS_TEMPLATE_INIT_CONTAINERS):
        bases["initContainers"] = (f"{DEFAULT}-init", f"{PRIMARY}-init")
    for kind, names in bases.items():
        for position, container in enumerate(pod_spec.get(kind) or ()):
            if container["name"] not in (*names, "noop"):
                yield finding(
                    "template-container-dropped",
                    f"Flyte drops a template's container unless the task has one of the same name, {container['name']}",
                    f"Name it {' or '.join(names)} to reach the task's own, or put it in the task's pod template.",
                    declaration.source.where("flyte", "pod_template", kind, position),
                )


def _advise_on(pool: PlannedPool, plan: Plan) -> Iterator[Finding]:
    cluster, platform, hardware = plan.declaration.spec.cluster, plan.declaration.platform, pool.hardware

    def about(finding_id: str, message: str, fix: str) -> Finding:
        return finding(finding_id, message, fix, pool.traits.where, pool.name)

    if platform.kind == "gke" and hardware.card and not hardware.zones:
        message = (
            f"the pool {pool.name} would be in each of the cluster's zones, and few zones have {hardware.card.model}"
        )
        yield about("regional-gpu-pool", message, "Set `zones`, on the pool or the cluster, to those that have it.")
    if platform.kind == "gke" and any(
        taint not in pool.nodes[0].taints for taint in pool.spec.taints if taint.key == GPU
    ):
        message = f"GKE sets {keys.GPU_TAINT} on {pool.name} itself, so your {GPU} taint is left out"
        yield about("gpu-taint-is-gkes", message, "Remove yours.")
    zones, each = gke_start(plan.declaration, pool)
    if platform.kind == "gke" and zones * each < pool.spec.min:
        message = (
            f"GKE starts a pool with as many nodes in each of its {zones} zones, so to stay within max, {pool.name} "
            f"starts with {zones * each}. It keeps its min only once tasks have grown it that far"
        )
        yield about("starts-below-min", message, "Give it one zone, or a max that is a multiple of its zones.")
    if hardware.machine.scarce and not (pool.spec.spot or pool.spec.reservation):
        message = f"{platform.title} sells {hardware.machine.name} only as spot or through a reservation"
        yield about("scarce-machine", message, f"Give {pool.name} `spot: true` or a `reservation`.")
    if retired := hardware.machine.retired:
        message = f"{hardware.machine.name} was retired on {retired}, so {platform.title} starts no such node"
        yield about("retired-machine", message, f"Give {pool.name} another `machine`.")
    if pool.spec.reservation and platform.has_zonal_reservations and zone_count(pool) > 1:
        message = (
            f"the pool {pool.name} is in {zone_count(pool)} zones, and a reservation is in one. No node can start in "
            "the others"
        )
        key = "zones" if hardware.zones else "subnets"
        yield about("reservation-spans-zones", message, f"Set the pool's `{key}` to that of the reservation alone.")
    if platform.kind == "eks" and cluster.autoscaler != "external" and 0 < pool.spec.min < (pool.spec.max or 0):
        message = f"nothing scales an EKS node group by itself, so {pool.name} stays at its min"
        yield about("no-autoscaler", message, "Install Cluster Autoscaler, and set `cluster.autoscaler: external`.")
    if hardware.card and cluster.device_plugin == "external" and not platform.brings_device_plugin(hardware):
        config = pool.labels.get(keys.PLUGIN_CONFIG)
        needs = f", and have a config named {config} that advertises {pool.traits.gpus} GPUs" if config else ""
        message = (
            f"the pool {pool.name} advertises no GPU unless your device plugin runs there, which cannot be checked"
        )
        fix = f"It must have the tolerations in the stack output daemonset_tolerations{needs}."
        yield about("external-device-plugin", message, fix)
