"""Warnings about a declaration that no emitted object shows."""

from __future__ import annotations

from collections.abc import Iterator

from flyte_fleet.documents.document import where_set
from flyte_fleet.documents.secrets import secret_paths
from flyte_fleet.finding_ids import finding
from flyte_fleet.findings import Finding
from flyte_fleet.flyte.templates import DEFAULT, PRIMARY
from flyte_fleet.flyte.versions import Trait
from flyte_fleet.kube.resources import GPU
from flyte_fleet.plan.overlay import K8S
from flyte_fleet.plan.planned import Plan, PlannedPool
from flyte_fleet.platforms import keys


def advise(plan: Plan) -> Iterator[Finding]:
    declaration = plan.declaration
    ordinary = [pool.traits for pool in plan.pools if not (pool.traits.opt_in or pool.traits.closed)]
    on_x86 = {traits.accelerator for traits in ordinary if traits.arch == "amd64"}
    for pool in plan.created_pools:
        yield from _advise_on(pool, plan)
    for traits in ordinary:
        if traits.arch != "amd64" and traits.accelerator in on_x86:
            message = (
                f"the pool {traits.name} is Arm and takes the same tasks as x86 pools, so every image must run on both"
            )
            yield finding("mixed-architectures", message, "Give it `opt_in: true`.", traits.where, traits.name)
    named_template = where_set(declaration.user_values, *K8S, "default-pod-template-name")
    if named_template and not declaration.spec.flyte.pod_template:
        message = "a task that names a pool gets that pool's PodTemplate in place of your default one, never both"
        fix = "Move your template's pod spec to flyte.pod_template, and remove this key."
        yield finding("default-template-replaced", message, fix, named_template)
    yield from _dropped_containers(plan)
    for layer in declaration.user_values:
        for path in secret_paths(layer.data):
            fix = "Move it to flyte.secret_values with `pulumi config set --secret --path`."
            yield finding("plain-secret", "this looks like a secret, in plain text", fix, layer.where(*path))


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
    if hardware.machine.scarce and not (pool.spec.spot or pool.spec.reservation):
        message = f"{platform.title} sells {hardware.machine.name} only as spot or through a reservation"
        yield about("scarce-machine", message, f"Give {pool.name} `spot: true` or a `reservation`.")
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
