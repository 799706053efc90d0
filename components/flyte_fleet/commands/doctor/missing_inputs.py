"""Report what the given files cannot show, and problems with the PodTemplates."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from flyte_fleet.commands.doctor.obstacles import SAVE_TEMPLATES
from flyte_fleet.commands.doctor.simulation import Simulation
from flyte_fleet.documents.document import dig
from flyte_fleet.findings import listed
from flyte_fleet.flyte.values import external_config_key
from flyte_fleet.flyte.versions import Trait
from flyte_fleet.flyte.written import WrittenConfig
from flyte_fleet.kube.selectors import REQUIRED
from flyte_fleet.lint.problem import Problem, command

_SAVE_CONFIG = "kubectl get configmaps --namespace {} --output yaml > config.yaml"
_EXTRAS = ("inlineConfigMap", "inlineSecretRef", "extraInlineConfigMapRefs", "extraInlineSecretRefs")


def is_config_missing(written: WrittenConfig) -> bool:
    return bool(external_config_key(written.values)) and not any(written.files.values())


def missing_inputs(sim: Simulation, template_namespaces: Sequence[str]) -> Iterator[Problem]:
    written, namespace = sim.written, sim.installation.namespace
    give_config = "Save that config, and pass it with another --values."
    save_config = _SAVE_CONFIG.format(command(namespace))
    has_config_map = any(part.in_config_map for part in written.parts)
    if is_config_missing(written):
        key = (external_config_key(written.values) or ("",))[-1]
        message = (
            f"no task was simulated, because Flyte's config is in the object that {key} names, which was not given"
        )
        yield Problem("config-unseen", message, give_config, paste=save_config)
    elif not has_config_map and (extras := [key for key in _EXTRAS if dig(written.values, "configuration", key)]):
        message = f"the config files in {listed(extras)} were not given, and may add to these values or override them"
        yield Problem("cannot-see", message, give_config, paste=save_config)
    if sim.node_sets:
        message = "the node listing shows neither the pools that are at zero nodes nor how full each node is"
        yield Problem("cannot-see", message, "For a full check, list the nodes while every pool has at least one.")
    else:
        message = "no nodes were given, so only the config was checked"
        yield Problem(
            "cannot-see",
            message,
            "Save the nodes, and pass them with --nodes.",
            paste="kubectl get nodes -o json > nodes.json",
        )
    if written.version.has(Trait.TASK_RESOURCES):
        message = (
            "task resource attributes in Flyte's database were not checked, and replace all of task_resources for "
            "their project or domain"
        )
        if not (written.find("task_resources") or written.values.keys() & {"configuration", "configmap"}):
            message = f"the given files have no task_resources, so Flyte's built-in values are assumed. Also, {message}"
        yield Problem("cannot-see", message, "`flytectl get task-resource-attribute` shows them.")
    if template_namespaces:
        message = (
            f"assumed that {listed(template_namespaces)} is Flyte's namespace or the task's, so that Flyte finds "
            "the PodTemplates there"
        )
        yield Problem(
            "cannot-see", message, "Flyte looks in no other namespace. Pass Flyte's namespace with --namespace."
        )
    config = sim.placer.config
    if config and config.scheduler_name not in ("", "default-scheduler"):
        message = (
            f"tasks use the scheduler {config.scheduler_name}, which is assumed to filter nodes as the default "
            "scheduler does"
        )
        yield Problem("cannot-see", message, "Check that this scheduler is running.", sim.where("scheduler-name"))
    if config and "{{" in str([config.default_node_selector, config.default_tolerations, config.resource_tolerations]):
        message = "a selector or toleration contains a Helm template, so its final value is unknown"
        yield Problem("cannot-see", message, "Pass Flyte's ConfigMap to --values instead.", paste=save_config)


def template_problems(sim: Simulation) -> Iterator[Problem]:
    config, templates = sim.config, sim.placer.templates
    name, where = config.default_pod_template_name, sim.where("default-pod-template-name")
    is_any_given = any(manifest.get("kind") == "PodTemplate" for manifest in sim.installation.manifests)
    if (name or is_any_given) and not config.version.has(Trait.LOADS_POD_TEMPLATES):
        message = f"Flyte {config.version} never loads PodTemplates"
        yield Problem("template-skipped", message, "Upgrade to 2.0.29 or later.", where)
    elif name and not is_any_given:
        message = f"the default PodTemplate, {name}, was not given, and may add selectors and tolerations"
        yield Problem(
            "cannot-see", message, "Save the PodTemplates, and pass them with --manifests.", where, paste=SAVE_TEMPLATES
        )
    elif name and name not in templates:
        message = (
            f"the default PodTemplate, {name}, is in no namespace that Flyte searches, and Flyte silently skips a "
            "missing default"
        )
        yield Problem("template-skipped", message, f"Create it in Flyte's namespace, {config.namespace}.", where)
    is_required = dig(config.default_affinity, "nodeAffinity", REQUIRED)
    with_affinity = [
        name
        for name, template in templates.items()
        if dig(template, "template", "spec", "affinity", "nodeAffinity", REQUIRED)
    ]
    if with_affinity and (is_required or config.interruptible_requirement or config.non_interruptible_requirement):
        message = (
            f"Flyte joins the required node affinity of the PodTemplate {listed(with_affinity)} to its own with "
            "OR, so a pod has to meet only one of the two"
        )
        yield Problem("template-affinity", message, "Use nodeSelector in the PodTemplate instead.")
