"""Warnings that come from reading the stack file, where the proof's come from placing tasks."""

from __future__ import annotations

from collections.abc import Iterator

from flyte_fleet.documents.document import where_set
from flyte_fleet.documents.secrets import secret_paths
from flyte_fleet.findings import Finding, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.flyte.templates import DEFAULT, PRIMARY
from flyte_fleet.flyte.values import INLINE_K8S
from flyte_fleet.flyte.versions import Trait
from flyte_fleet.plan.capacity_advice import advise_on_capacity
from flyte_fleet.plan.foundation import advise_foundation
from flyte_fleet.plan.planned import Plan
from flyte_fleet.plan.provisioners import PROVISIONERS, provisioner_for
from flyte_fleet.plan.provisioners.karpenter_advice import advise_on_karpenter
from flyte_fleet.plan.refusal_advice import advise_on_refusals
from flyte_fleet.spec.declaration import Declaration


def advise(plan: Plan) -> Iterator[Finding]:
    declaration = plan.declaration
    for provisioner in PROVISIONERS:
        if pools := [pool for pool in plan.pools if provisioner_for(pool.spec, declaration.platform) is provisioner]:
            yield from provisioner.advise(pools, declaration)
    yield from advise_on_karpenter(plan.pools, declaration)
    yield from advise_foundation(declaration, plan.pools)
    yield from advise_on_refusals(plan)
    yield from advise_on_capacity(plan)
    yield from _architectures(plan)
    yield from _other_accelerators(plan)
    named_template = where_set(declaration.user_values, *INLINE_K8S, "default-pod-template-name")
    if named_template and not declaration.spec.flyte.pod_template:
        message = "a task that names a pool gets that pool's PodTemplate in place of your default one, never both"
        fix = "Move your template's pod spec to flyte.pod_template, and remove this key."
        yield finding("default-template-replaced", message, fix, named_template)
    yield from _dropped_containers(plan)
    yield from _plain_secrets(declaration)
    if declaration.platform.runs_device_plugin and declaration.spec.cluster.device_plugin == "external":
        message = f"device_plugin does nothing on {declaration.platform.title}: it runs its own device plugin"
        where = declaration.source.where("cluster", "device_plugin")
        yield finding("key-does-nothing", message, "Remove the key.", where)
    for layer in declaration.user_values:
        if not (layer.lines or layer.prefix):
            message = "this file is one of flyte.values_files, and holds no values"
            yield finding("empty-values-file", message, "Write its values, or `{}` if it has none.", layer.where())


def _architectures(plan: Plan) -> Iterator[Finding]:
    """Yield a warning for each Arm pool that would run images which may be built only for x86."""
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


def _other_accelerators(plan: Plan) -> Iterator[Finding]:
    """Yield a warning for each machine with another vendor's accelerator that a `shape` describes as a CPU machine."""
    for pool in plan.pools:
        machine = pool.hardware.machine.name
        if pool.spec.shape and (other := plan.declaration.platform.catalogue.other_accelerator(machine)):
            message = (
                f"{machine} has {other}, and flyte-fleet supports only NVIDIA GPUs. It does not see them, so it may "
                f"send ordinary tasks to the pool {pool.name}"
            )
            fix = "Create the pool outside the fleet, or give it `opt_in: true` and accept this warning."
            yield finding("accelerator-unsupported", message, fix, pool.traits.where, pool.name)


def _plain_secrets(declaration: Declaration) -> Iterator[Finding]:
    source, encrypt = declaration.source, "with `pulumi config set --secret --path`"
    places = [(layer, f"Move it to flyte.secret_values {encrypt}.") for layer in declaration.user_values]
    places.append((source.under("flyte", "pod_template"), "Put it in a Kubernetes Secret, and refer to that."))
    if source.where("flyte", "secret_values").line:
        places.append((source.under("flyte", "secret_values"), f"Set it again {encrypt}."))
    for document, fix in places:
        for path in secret_paths(document.data):
            yield finding("plain-secret", "this looks like a secret, in plain text", fix, document.where(*path))


def _dropped_containers(plan: Plan) -> Iterator[Finding]:
    """Yield a warning for each container of `flyte.pod_template` that Flyte would leave out of a task's pod."""
    declaration = plan.declaration
    pod_spec = declaration.spec.flyte.pod_template or {}
    # Flyte merges a container with one of these names into the task's own.
    bases = {"containers": (DEFAULT, PRIMARY)}
    if not declaration.flyte_version.has(Trait.KEEPS_TEMPLATE_INIT_CONTAINERS):
        bases["initContainers"] = (f"{DEFAULT}-init", f"{PRIMARY}-init")
    for kind, names in bases.items():
        for position, container in enumerate(pod_spec.get(kind) or ()):
            if container["name"] not in (*names, "noop"):
                yield finding(
                    "template-container-dropped",
                    f"Flyte drops a template's container unless the task has one of the same name, {container['name']}",
                    f"Name it {' or '.join(names)} to merge it with the task's, or move it to the task's template.",
                    declaration.source.where("flyte", "pod_template", kind, position),
                )
