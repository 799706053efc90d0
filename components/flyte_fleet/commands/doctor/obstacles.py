"""The first thing that stops a task, traced to the line that causes it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from flyte_fleet.clouds.gcp import gke
from flyte_fleet.commands.doctor import accelerators
from flyte_fleet.commands.doctor.accelerators import AT_ZERO
from flyte_fleet.commands.doctor.cluster import Group, is_spot_taint
from flyte_fleet.commands.doctor.gpu_nodes import not_advertised
from flyte_fleet.commands.doctor.limits import over_limits
from flyte_fleet.commands.doctor.selectors import option_behind, unmet_selector, without_rule
from flyte_fleet.commands.doctor.trial import Trial, setting
from flyte_fleet.findings import listed
from flyte_fleet.flyte.options import K8S
from flyte_fleet.flyte.task import Task
from flyte_fleet.flyte.versions import Trait
from flyte_fleet.hardware.cards import find_card
from flyte_fleet.kube.pods import Demands
from flyte_fleet.kube.resources import GPU, is_extended
from flyte_fleet.kube.scheduling import FilterFailure, filter_failures
from flyte_fleet.kube.selectors import Requirement
from flyte_fleet.kube.taints import Taint
from flyte_fleet.lint.causes import Cause, command
from flyte_fleet.placement.placer import Denial, is_by_policy
from flyte_fleet.proof.reach import trimmed
from flyte_fleet.proof.wording import describe

SAVE_TEMPLATES = "kubectl get podtemplates --all-namespaces --output yaml > templates.yaml"


def distance(trial: Trial, task: Task, target: Group | None = None) -> tuple[int, ...]:
    """How far the task is from running. Less is nearer."""
    placement = trial.place(task)
    if trial.runs(task, target):
        return (0,)
    if placement.rejected or placement.denied or placement.demands is None:
        return (4 if placement.rejected else 3,)
    if lowered := trimmed(task, placement):
        return (2, len(lowered))
    return (1, *min(_rank(trial, task, placement.demands, group) for group in ([target] if target else trial.groups)))


def obstacle(trial: Trial, task: Task, target: Group | None = None) -> Cause:
    """For a task that does not run, on `target` if there is one."""
    placement, what = trial.place(task), f"a task ({describe(task)})"
    if placement.rejected and placement.rejected.stage == "launch":
        return _missing_template(trial, task, placement.rejected.message)
    if placement.rejected:
        message = f"{what} is rejected at the {placement.rejected.stage} stage: {placement.rejected.message}"
        is_registration = placement.rejected.stage == "registration"
        return (is_registration and over_limits(trial, task)) or Cause("task-rejected", message, "Correct the task.")
    assert placement.demands
    if lowered := trimmed(task, placement):
        message = f"{what} runs with {listed(lowered)}: Flyte lowers a request to its limit without a word"
        advice = "Raise the limit in the task, or in the container of its PodTemplate."
        return over_limits(trial, task) or Cause("limit-trims-task", message, advice)
    if placement.denied:
        return _denial(trial, task, placement.demands, placement.denied)
    group = target or nearest_group(trial, task, placement.demands)
    return _refusal(trial, task, placement.demands, group)


def nearest_group(trial: Trial, task: Task, demands: Demands) -> Group:
    return min(trial.groups, key=lambda group: _rank(trial, task, demands, group))


def _devices(demands: Demands) -> list[str]:
    return [name for name, amount in demands.requests.items() if amount and is_extended(name)]


def is_gate(trial: Trial, task: Task, taint: Taint) -> bool:
    """Whether the taint is there to keep out tasks like this one."""
    config = trial.config
    if taint.key == config.gpu_device_node_label:
        return not task.accelerator
    if taint.key == config.gpu_partition_size_node_label:
        return not task.partition
    return is_spot_taint(taint) and not task.interruptible


def _rank(trial: Trial, task: Task, demands: Demands, group: Group) -> tuple[int, ...]:
    """The node that was meant for the task: the right hardware first, then the fewest things to change."""
    found = filter_failures(demands, group.node)
    rules = [refusal.subject for refusal in found if isinstance(refusal.subject, Requirement)]
    taints = [refusal.subject for refusal in found if isinstance(refusal.subject, Taint)]
    is_dark = group.has_gpu and not group.advertised
    return (
        bool(_devices(demands)) != group.has_gpu,
        bool(task.accelerator) and not accelerators.is_same_model(task.accelerator or "", group),
        sum(option_behind(trial, task, rule) is None for rule in rules),
        sum(refusal.kind == "resource" and not (is_dark and refusal.subject == GPU) for refusal in found),
        bool(group.set_aside),
        is_dark and group.pool is not None and any(o.pool == group.pool and o.advertised for o in trial.groups),
        any(is_gate(trial, task, taint) for taint in taints),
        is_dark,
        len(rules),
        len(found),
    )


def _refusal(trial: Trial, task: Task, demands: Demands, group: Group) -> Cause:
    what, found = f"a task ({describe(task)})", filter_failures(demands, group.node)
    devices = _devices(demands)
    if devices and not group.has_gpu:
        message = f"{what} asks for {devices[0]}, and no listed node has a GPU"
        return Cause("no-node-fits", message, f"Add a GPU pool if there is none. {AT_ZERO}")
    if (
        not devices
        and group.has_gpu
        and any(isinstance(why.subject, Taint) and why.subject.key == GPU for why in found)
    ):
        message = f"{what} has no node: each listed node has GPUs, and a taint rightly keeps it off {group.title}"
        return Cause("no-node-fits", message, f"Add a pool without GPUs if there is none. {AT_ZERO}")
    rules = [why.subject for why in found if isinstance(why.subject, Requirement) and not is_by_policy(why)]
    named = [rule for rule in rules if task.accelerator and option_behind(trial, task, rule) is None]
    for rule in named:
        if rule.key == trial.config.gpu_device_node_label and rule.operator == "In":
            return accelerators.unmet_device(trial, task, rule, group)
        if rule.key == trial.config.gpu_partition_size_node_label:
            return accelerators.unmet_partition(trial, rule, group)
    if devices and not group.advertised and not group.set_aside:
        return not_advertised(trial, group)
    if devices and group.advertised and devices[0] not in group.advertised:
        return _other_resource(trial, what, devices[0], group)
    if short := [why.message for why in found if why.kind == "resource"]:
        message = f"{what} fits no listed node. On {group.title}, {listed(short)}"
        return Cause("no-node-fits", message, f"Ask for less, or add a pool of larger nodes. {AT_ZERO}")
    if group.set_aside:
        message = f"{what} has no node: the nearest, {group.title}, {group.set_aside}"
        is_opt_in = "name its pool" in group.set_aside
        advice = "Name its PodTemplate in the task." if is_opt_in else f"Flyte's config is not the cause. {AT_ZERO}"
        paste = command("kubectl", "uncordon", group.node.name) if "cordoned" in group.set_aside else ""
        return Cause("no-node-fits", message, advice, paste=paste)
    if rules:
        return unmet_selector(trial, task, demands, rules[0], group)
    if taints := [why.subject for why in found if isinstance(why.subject, Taint)]:
        return _untolerated(trial, task, devices, taints, group)
    return _other_refusal(trial, task, found, group)


def _other_resource(trial: Trial, what: str, asked: str, group: Group) -> Cause:
    offered = group.advertised[0]
    message = f"{what} asks for {asked}, and {group.title} advertises {listed(group.advertised)} instead"
    if trial.config.version.major == 1 and trial.written.get(*K8S, "gpu-resource-name") == offered:
        message += ". On Flyte 1, gpu-resource-name renames only the GPUs of tasks with an inline pod template"
        return Cause("no-node-fits", message, "Give the task an inline pod template.", trial.where("gpu-resource-name"))
    advice = f"Have the device plugin advertise {asked}, or request {offered} in a pod template. {AT_ZERO}"
    return Cause("no-node-fits", message, advice)


def _other_refusal(trial: Trial, task: Task, found: Sequence[FilterFailure], group: Group) -> Cause:
    reasons = "; ".join(trial.placer.reasons(trial.place(task), group.node.name))
    advice = f"Correct that. {AT_ZERO}" if found else "Ask for one GPU, or add a pool of whole cards."
    return Cause("no-node-fits", f"a task ({describe(task)}) cannot run on {group.title}: {reasons}", advice)


def _untolerated(trial: Trial, task: Task, devices: Sequence[str], taints: Sequence[Taint], group: Group) -> Cause:
    what = f"a task ({describe(task)})"
    for taint in taints:
        if is_gate(trial, task, taint):
            advice = "Run the task as interruptible" if is_spot_taint(taint) else f"Name {taint.value} in the task"
            message = f"{what} has no node: the taint {taint} keeps {group.title} for tasks that ask for it"
            return Cause("no-node-fits", message, f"{advice}, or add a pool without that taint. {AT_ZERO}")
    name = trial.config.default_pod_template_name
    if name and not task.pod_template_name and not _has_templates(trial):
        message = (
            f"{what} does not tolerate {listed(list(map(str, taints)))} on {group.title}, unless the default "
            f"PodTemplate, {name}, does, which was not given"
        )
        where = trial.where("default-pod-template-name")
        return Cause("template-unseen", message, "Give it with --manifests.", where, paste=SAVE_TEMPLATES)
    spot = [taint for taint in taints if is_spot_taint(taint)]
    taints = [taint for taint in taints if taint not in spot] or spot
    added = [taint.toleration().manifest() for taint in taints]
    if devices and taints != spot:
        option, entries = "resource-tolerations", trial.entries("resource-tolerations")
        edits = setting(option, entries | {devices[0]: entries.get(devices[0], []) + added})
    else:
        option = "interruptible-tolerations" if taints == spot else "default-tolerations"
        edits = setting(option, trial.option(option) + added)
    message = (
        f"nothing tolerates the taint {listed(list(map(str, taints)))} on {group.title}, so {what} cannot run there"
    )
    return Cause("taint-not-tolerated", message, f"Add it to {option}.", trial.where(option), edits)


def _has_templates(trial: Trial) -> bool:
    return any(manifest.get("kind") == "PodTemplate" for manifest in trial.installation.manifests)


def _missing_template(trial: Trial, task: Task, rejection: str) -> Cause:
    name, config = task.pod_template_name, trial.config
    if not config.version.has(Trait.LOADS_POD_TEMPLATES):
        message = f"the task names the PodTemplate {name}, and Flyte {config.version} never loads PodTemplates"
        return Cause("task-rejected", message, "Upgrade to 2.0.29 or later, or use an inline pod template.")
    if not _has_templates(trial):
        message = f"the task names the PodTemplate {name}, which was not given, so where it runs cannot be told"
        return Cause("template-unseen", message, "Give it with --manifests.", paste=SAVE_TEMPLATES)
    advice = f"Flyte looks in the task's namespace, then in its own, {config.namespace}. Put a valid one in either."
    return Cause("task-rejected", f"a task ({describe(task)}) fails at launch: {rejection}", advice)


def _denial(trial: Trial, task: Task, demands: Demands, denial: Denial) -> Cause:
    cause = Cause("task-denied", f"a task ({describe(task)}) gets no pod: {denial}", "Correct that.")
    by_autopilot = denial.by == "cloud"
    if by_autopilot and task.accelerator and trial.config.gpu_device_node_label != gke.ACCELERATOR_LABEL:
        wrong = accelerators.wrong_key(trial, gke.ACCELERATOR_LABEL)
        return replace(wrong, message=f"{wrong.message} (autogke-gpu-limitation)")
    rules = demands.requirements()
    sent = next((rule.values[0] for rule in rules if rule.key == gke.ACCELERATOR_LABEL and rule.values), None)
    card = find_card(sent or "")
    if by_autopilot and task.accelerator and sent and card and card.gke_type not in (None, sent):
        return accelerators.wrong_name(trial, task, sent, str(card.gke_type))
    if by_autopilot and demands.requests.get(GPU) and not sent:
        return replace(cause, advice=f"Name the accelerator, or a PodTemplate that selects {gke.ACCELERATOR_LABEL}.")
    edits_to_try = [
        (option, without_rule(trial, option, rule)) for rule in rules if (option := option_behind(trial, task, rule))
    ]
    for option in ("default-tolerations", "interruptible-tolerations"):
        kept = [item for item in trial.option(option) if not isinstance(item, dict) or item.get("key") != GPU]
        edits_to_try += [(option, setting(option, kept))] if kept != trial.option(option) else []
    for option, edits in edits_to_try:
        if trial.edited(edits).place(task).denied != denial:
            return replace(cause, advice=f"Remove it from {option}.", where=trial.where(option), edits=edits)
    return cause
