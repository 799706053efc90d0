"""Find the option in Flyte's config that asks for a label which the nodes lack."""

from __future__ import annotations

from typing import Any

from flyte_fleet import keys
from flyte_fleet.commands.doctor.accelerators import EMPTY_POOL_HINT
from flyte_fleet.commands.doctor.node_sets import NodeSet
from flyte_fleet.commands.doctor.simulation import Simulation, option_edit
from flyte_fleet.documents.document import dig
from flyte_fleet.findings import listed, nearest
from flyte_fleet.flyte.options import K8S
from flyte_fleet.flyte.task import Task
from flyte_fleet.kube.pods import Demands
from flyte_fleet.kube.resources import GPU
from flyte_fleet.kube.scheduling import filter_failures
from flyte_fleet.kube.selectors import REQUIRED, Requirement
from flyte_fleet.lint.problem import Problem
from flyte_fleet.proof.wording import describe

_APPLIES_TO = {
    "default-node-selector": "every task's pod",
    "default-affinity": "every task's pod",
    "interruptible-node-selector": "every interruptible task's pod",
    "interruptible-node-selector-requirement": "every interruptible task's pod",
    "non-interruptible-node-selector-requirement": "the pod of every task that is not interruptible",
}


def source_option(sim: Simulation, task: Task, rule: Requirement) -> str | None:
    """Return the option that adds the rule, or None if the task, its accelerator or a PodTemplate does."""
    config = sim.config

    def selects(selector: Any) -> bool:
        return rule == Requirement(rule.key, "In", (selector.get(rule.key),))

    if task.interruptible and selects(config.interruptible_node_selector):
        return "interruptible-node-selector"
    if selects(config.default_node_selector):
        return "default-node-selector"
    requirement = config.interruptible_requirement if task.interruptible else config.non_interruptible_requirement
    if requirement and Requirement.from_manifest(requirement) == rule:
        return f"{'' if task.interruptible else 'non-'}interruptible-node-selector-requirement"
    return "default-affinity" if rule in Demands.of({"affinity": config.default_affinity}).requirements() else None


def without_rule(sim: Simulation, option: str, rule: Requirement, meant: Requirement | None = None) -> Any:
    """Return the edits that remove the rule from the option, or replace it with `meant`."""
    if option.endswith("selector"):
        kept = {key: value for key, value in sim.entries(option).items() if key.lower() != rule.key.lower()}
        return option_edit(option, kept | ({meant.key: meant.values[0]} if meant else {}))
    if option != "default-affinity":
        return {(*K8S, option): meant and meant.manifest()}
    affinity = sim.option(option)
    node_affinity = {key: value for key, value in affinity["nodeAffinity"].items() if key != REQUIRED}
    terms = []
    for term in dig(affinity, "nodeAffinity", REQUIRED, "nodeSelectorTerms") or ():
        rules = term.get("matchExpressions") or ()
        others = [other for other in rules if (other.get("key"), other.get("operator")) != rule[:2]]
        terms.append(others + ([meant.manifest()] if meant and len(others) < len(rules) else []))
    # A term with no rule left should match every node, but Kubernetes matches none. So drop the whole requirement.
    if all(terms):
        node_affinity[REQUIRED] = {"nodeSelectorTerms": [{"matchExpressions": rules} for rules in terms]}
    rest = {key: value for key, value in (affinity | {"nodeAffinity": node_affinity}).items() if value}
    return {(*K8S, option): rest or None}


def unmet_selector(sim: Simulation, task: Task, demands: Demands, rule: Requirement, node_set: NodeSet) -> Problem:
    option, what = source_option(sim, task, rule), f"a task ({describe(task)})"
    matching = [other for other in sim.node_sets if rule.admits(other.node.labels.get(rule.key))]
    meant = None if matching else _similar_label(rule, sim)
    if option is None:
        template = task.pod_template_name or sim.config.default_pod_template_name
        source = "its own pod template" if rule.key in task.node_selector else f"the PodTemplate {template}"
        lack = f"{node_set.title} does not meet" if matching else "no listed node meets"
        advice = f"Change it to {meant} there." if meant else f"Correct it there, or label the nodes. {EMPTY_POOL_HINT}"
        return Problem("label-on-no-node", f"{what} needs {rule} through {source}, which {lack}", advice)
    where, edits = sim.where(option), without_rule(sim, option, rule, meant)
    puts = f"{option} puts {rule} on {_APPLIES_TO[option]}"
    if not matching:
        advice = (
            f"Change it to {meant}, which the nodes have."
            if meant
            else f"Remove it, unless it selects a pool that is empty now. {EMPTY_POOL_HINT}"
        )
        return Problem("label-on-no-node", f"{puts}, but no listed node matches that", advice, where, edits)
    if demands.requests.get(GPU) and not any(other.has_gpu for other in matching):
        message = f"{puts}, including GPU tasks. No GPU node matches that, so {what} has no node"
        advice = (
            "Remove it, because a task cannot override it. Use taints to keep CPU tasks off GPU nodes and off "
            "other pools that they should not use."
        )
        if option.startswith("interruptible"):
            advice = f"Remove it, and tolerate the spot taint in interruptible-tolerations instead. {EMPTY_POOL_HINT}"
        return Problem("selector-on-every-pod", message, advice, where, edits)
    reasons = min(
        ([failure.message for failure in filter_failures(demands, other.node)] for other in matching), key=len
    )
    message = f"{puts}, which keeps {what} off {node_set.title}"
    if reasons:
        message = f"{puts}, which pins {what} to {listed([other.title for other in matching], 3)}, where {reasons[0]}"
    advice = (
        "Remove it. A task that asks for a GPU finds the GPU nodes by itself." if matching[0].has_gpu else "Remove it."
    )
    return Problem("selector-on-every-pod", message, advice, where, edits)


def _similar_label(rule: Requirement, sim: Simulation) -> Requirement | None:
    """Return a label on the nodes of which the rule may be a typo. A different number is another pool, not a typo."""
    if rule.operator != "In" or len(rule.values) != 1 or rule.key.startswith(keys.DOMAIN):
        return None
    labels = {pair for node_set in sim.node_sets for pair in node_set.node.labels.items()}
    same_key = sorted(value for key, value in labels if key == rule.key)
    for value in nearest(rule.values[0], same_key, 1, 0.85):
        if list(filter(str.isdigit, value)) == list(filter(str.isdigit, rule.values[0])):
            return rule._replace(values=(value,))
    same_value = sorted(key for key, value in labels if value == rule.values[0] and not same_key)
    return next((rule._replace(key=key) for key in nearest(rule.key, same_value, 1, 0.85)), None)
