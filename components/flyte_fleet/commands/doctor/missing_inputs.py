"""What the given files cannot show, and traps in the PodTemplates that they do."""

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
    give_config = "Give that config with another --values."
    save_config = _SAVE_CONFIG.format(command(namespace))
    has_config_map = any(part.in_config_map for part in written.parts)
    if is_config_missing(written):
        key = (external_config_key(written.values) or ("",))[-1]
        message = f"Flyte's config is in the object that {key} names, which was not given, so no task was tried"
        yield Problem("config-unseen", message, give_config, paste=save_config)
    elif not has_config_map and (extras := [key for key in _EXTRAS if dig(written.values, "configuration", key)]):
        message = f"the files of {listed(extras)} were not given, and may add to this config or replace it"
        yield Problem("cannot-see", message, give_config, paste=save_config)
    if sim.node_sets:
        message = "a pool at zero nodes is not in the listing, and the listing does not show how full a node is"
        yield Problem("cannot-see", message, "List the nodes while each pool has one.")
    else:
        message = "no nodes were given, so only the config was checked"
        yield Problem("cannot-see", message, "Give them with --nodes.", paste="kubectl get nodes -o json > nodes.json")
    if written.version.has(Trait.TASK_RESOURCES):
        message = "task resource attributes in Flyte's database replace all of task_resources for a project or domain"
        if not (written.find("task_resources") or written.values.keys() & {"configuration", "configmap"}):
            message = f"task_resources is not in what was given, so the built-in values are assumed. Also, {message}"
        yield Problem("cannot-see", message, "`flytectl get task-resource-attribute` shows them.")
    if template_namespaces:
        message = (
            f"the PodTemplates in {listed(template_namespaces)} are taken to be in Flyte's namespace or in the task's"
        )
        yield Problem("cannot-see", message, "Flyte finds them nowhere else. Give its namespace with --namespace.")
    config = sim.placer.config
    if config and config.scheduler_name not in ("", "default-scheduler"):
        message = f"tasks go to the scheduler {config.scheduler_name}, which is taken to filter as the default one does"
        yield Problem("cannot-see", message, "Check that it runs.", sim.where("scheduler-name"))
    if config and "{{" in str([config.default_node_selector, config.default_tolerations, config.resource_tolerations]):
        message = "a selector or toleration is a template whose result only Helm knows"
        yield Problem("cannot-see", message, "Give Flyte's ConfigMap in place of the values.", paste=save_config)


def template_problems(sim: Simulation) -> Iterator[Problem]:
    config, templates = sim.config, sim.placer.templates
    name, where = config.default_pod_template_name, sim.where("default-pod-template-name")
    is_any_given = any(manifest.get("kind") == "PodTemplate" for manifest in sim.installation.manifests)
    if (name or is_any_given) and not config.version.has(Trait.LOADS_POD_TEMPLATES):
        message = f"Flyte {config.version} never loads PodTemplates"
        yield Problem("template-skipped", message, "Upgrade to 2.0.29 or later.", where)
    elif name and not is_any_given:
        message = f"the default PodTemplate, {name}, was not given, and may add selectors and tolerations"
        yield Problem("cannot-see", message, "Give it with --manifests.", where, paste=SAVE_TEMPLATES)
    elif name and name not in templates:
        message = f"Flyte finds no PodTemplate {name} among those given, and skips a missing default without a word"
        yield Problem("template-skipped", message, f"Create it in Flyte's namespace, {config.namespace}.", where)
    is_required = dig(config.default_affinity, "nodeAffinity", REQUIRED)
    with_affinity = [
        name
        for name, template in templates.items()
        if dig(template, "template", "spec", "affinity", "nodeAffinity", REQUIRED)
    ]
    if with_affinity and (is_required or config.interruptible_requirement or config.non_interruptible_requirement):
        message = (
            f"Flyte makes the required node affinity of the PodTemplate {listed(with_affinity)} an alternative to "
            "its own, so a pod that meets either escapes the other"
        )
        yield Problem("template-affinity", message, "Use nodeSelector in the PodTemplate.")
