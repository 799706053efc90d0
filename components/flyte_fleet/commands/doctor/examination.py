"""Examining an install that was written by hand: all that `doctor` says, and the part that `explain` does."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from flyte_fleet.clouds.gcp import autopilot, gke
from flyte_fleet.commands.doctor import gpu_nodes, limits, pending
from flyte_fleet.commands.doctor.accelerators import wrong_key
from flyte_fleet.commands.doctor.blind_spots import blind_spots, is_config_unseen, template_traps
from flyte_fleet.commands.doctor.cluster import group_nodes, marks_on, words_in
from flyte_fleet.commands.doctor.probing import CPU_TASK, GPU_TASK, probes
from flyte_fleet.commands.doctor.tracing import Tracer
from flyte_fleet.commands.doctor.trial import Trial, placer_for, with_templates_found
from flyte_fleet.documents.document import Document
from flyte_fleet.findings import Finding, Where, by_severity
from flyte_fleet.flyte.task import Task
from flyte_fleet.kube.pods import Demands
from flyte_fleet.lint.causes import Cause
from flyte_fleet.lint.text_traps import other_major
from flyte_fleet.lint.traps import find_traps
from flyte_fleet.live.install import Install
from flyte_fleet.placement.installation import Installation
from flyte_fleet.placement.placer import Placer
from flyte_fleet.proof.wording import describe


@dataclass(frozen=True)
class Tried:
    title: str
    # One title for each group of nodes that are alike.
    takers: Sequence[str]
    # What to say where there is none.
    otherwise: str


@dataclass(frozen=True)
class Diagnosis:
    installation: Installation
    # The root cause first.
    findings: Sequence[Finding]
    tried: Sequence[Tried]
    # The nodes that take the given pod, or else the given task.
    eligible: Sequence[str] | None


class Examination:
    def __init__(self, install: Install, task: Task | None = None, pod: Document | None = None) -> None:
        self._task, self._pod, self._written = task, pod, install.written
        self._installation, self._taken_from = with_templates_found(install)
        # Over every node, for exact answers. The search for causes goes by groups.
        self.placer: Placer = placer_for(self._installation, install.written)
        inputs = [
            dict(install.written.files),
            self.placer.config and dict(self.placer.config.default_node_selector),
            [
                manifest
                for manifest in self._installation.manifests
                if manifest.get("kind") in ("PodTemplate", "DaemonSet")
            ],
            task and dict(task.node_selector),
            pod and pod.data["spec"],
        ]
        groups = group_nodes((node for (node,) in self._installation.pools.values()), set(words_in(inputs)))
        self._as_it_is = self._start = Trial(self._installation, install.written, groups)
        traps = [*find_traps(install.written, marks_on(groups)), *other_major(install.written)]
        # Where Flyte does not start, pasted text is the likeliest reason.
        leading = ("config-rejected", "pasted-text") if self.placer.config_error else ()
        self._stoppers = [trap for trap in traps if trap.id in leading]
        for stopper in self._stoppers:
            self._start = self._start.edited(stopper.edits)
        self._can_try = self._start.placer.config is not None and not is_config_unseen(install.written)
        self._traps = [trap for trap in traps if trap not in self._stoppers]
        self._traps += limits.default_gpu(self._start) if self._can_try else ()

    def of_task(self, task: Task) -> list[Finding]:
        """The findings that bear on one task."""
        if not self._can_try:
            unseen = (spot for spot in blind_spots(self._start, ()) if spot.id == "config-unseen")
            return self._findings([*(trap for trap in self._traps if trap.is_error), *self._stoppers, *unseen])
        tracer = Tracer(self._start, self._traps)
        tracer.trace(task)
        return self._findings([*self._stoppers, *tracer.causes, *tracer.bearing_on(task), *self._misplaced(task)])

    def diagnosis(self) -> Diagnosis:
        causes = [*self._stoppers, *self._traps]
        tasks = [self._task] if self._task else []
        if self._can_try:
            tracer = Tracer(self._start, self._traps)
            tracer.take_over(*self._trace_pod())
            if self._task:
                tracer.trace(self._task)
            tries = probes(self._start, self._task)
            for probe in tries:
                tracer.trace(probe.task, probe.target, probe.warning)
            others = [cause for cause in self._general() if not _repeats(cause, tracer.causes)]
            causes = [*self._stoppers, *tracer.causes, *tracer.traps, *others]
            tasks += [probe.task for probe in tries if not probe.target and probe.task != Task()]
        rows = [self._tried(task) for task in tasks if self._as_it_is.groups and not is_config_unseen(self._written)]
        eligible = self.placer.place(self._task).eligible if self._task else None
        if self._pod:
            eligible = self.placer.feasible(Demands.of(self._pod.data["spec"]))
            rows[:0] = [Tried("the given pod", self._pod_takers(), "nowhere")] if self._as_it_is.groups else []
        findings = self._findings([*causes, *blind_spots(self._start, self._taken_from)])
        eligible = eligible if self._installation.pools else None
        return Diagnosis(self._installation, findings, list({row.title: row for row in rows}.values()), eligible)

    def _findings(self, causes: Sequence[Cause]) -> list[Finding]:
        ordered = sorted(causes, key=lambda cause: cause not in self._stoppers and not _hides_config(cause))
        return by_severity(cause.finding(self._written) for cause in ordered)

    def _tried(self, task: Task) -> Tried:
        trial = self._as_it_is
        placement = trial.place(task)
        otherwise = "a node that Autopilot makes" if trial.is_autopilot else "nowhere"
        if placement.rejected or placement.denied:
            otherwise = f"nowhere: rejected at the {placement.rejected.stage} stage" if placement.rejected else "denied"
        title = f"the given task ({describe(task)})" if task is self._task else describe(task)
        return Tried(title, [group.title for group in trial.takers(task)], otherwise)

    def _pod_takers(self) -> list[str]:
        """It has been through admission, so nothing more is added to it."""
        assert self._pod
        fitting = set(self._start.placer.feasible(Demands.of(self._pod.data["spec"])))
        return [group.title for group in self._start.groups if group.node.name in fitting]

    def _trace_pod(self) -> tuple[list[Cause], list[Cause]]:
        """Its causes, and the traps that are not among them."""
        if not self._pod or not self._start.groups:
            return [], self._traps
        pod, where = self._pod.data, Where(self._pod.file)
        if (takers := self._pod_takers()) or self._start.is_autopilot:
            return [pending.waiting(pod, takers, where)], self._traps
        # The pod exists, so it has passed any limit.
        trial = self._start.edited(limits.without_limits(self._start))
        task = pending.task_behind(pod, trial)
        tracer = Tracer(trial, self._traps)
        tracer.trace(task)
        return [*tracer.causes, *pending.beyond_the_config(pod, task, trial, where)], tracer.traps

    def _general(self) -> Iterator[Cause]:
        trial = self._start
        yield from gpu_nodes.unseen_gpus(trial)
        yield from limits.limit_traps(trial) if trial.config.version.major == 1 else ()
        yield from template_traps(trial)
        is_open = False
        for task in (*filter(None, [self._task]), CPU_TASK, GPU_TASK):
            causes = list(self._misplaced(task))
            yield from (cause for cause in causes if not (is_open and cause.id == "gpu-node-open"))
            is_open |= any(cause.id == "gpu-node-open" for cause in causes)
        key = trial.config.gpu_device_node_label
        has_none = not any(key in group.node.labels or group.has_gpu for group in trial.groups)
        if (
            trial.installation.kind == "gke"
            and has_none
            and not trial.written.find("plugins", "k8s", "gpu-device-node-label")
        ):
            yield wrong_key(trial, gke.ACCELERATOR_LABEL, "accelerator-unreachable")

    def _misplaced(self, task: Task) -> Iterator[Cause]:
        """What is amiss with a task that does run."""
        trial = self._start
        yield from gpu_nodes.open_to_cpu_tasks(trial, task)
        yield from gpu_nodes.relies_on_admission(trial, task)
        yield from gpu_nodes.lands_on_slices(trial, task)
        demands = trial.place(task).demands
        if not demands or not trial.runs(task):
            return
        if trial.is_autopilot and task.accelerator and not autopilot.selects_accelerator(demands):
            message = "accelerator= gives node affinity, and Google documents only node selectors for GPUs on Autopilot"
            advice = f"If the pod is denied, select {gke.ACCELERATOR_LABEL} in a pod template."
            yield Cause("autopilot-unconfirmed", message, advice)
        if task.interruptible and trial.config.version.major > 1:
            message = "up to 2.0.43, Flyte 2 reads only the run's interruptible flag, and never the task's"
            yield Cause("interruptible-per-run", message, "Run it with flyte.with_runcontext(interruptible=True).")
        elif task.interruptible and not trial.runs(replace(task, interruptible=False)):
            message = f"the last retry of a task ({describe(task)}) is not interruptible, and no listed node takes that"
            yield Cause("task-may-wait", message, "Keep an on-demand pool that fits it.")


def _hides_config(cause: Cause) -> bool:
    """Whether Flyte never sees what the user wrote. No task can be traced to that, and the rest may follow from it."""
    return cause.id in ("pasted-text", "duplicate-key", "inline-unread") and not cause.edits


def _repeats(cause: Cause, told: Sequence[Cause]) -> bool:
    """Whether the same is said already, or an earlier fix ends this too."""
    return any(
        other.message == cause.message or (cause.edits and cause.edits.items() <= other.edits.items()) for other in told
    )
