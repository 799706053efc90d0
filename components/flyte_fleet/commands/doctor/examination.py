"""Run every check on an existing install, for `doctor`, or the checks that concern one task, for `explain`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from flyte_fleet.commands.doctor import gpu_nodes, limits, pending
from flyte_fleet.commands.doctor.accelerators import wrong_key
from flyte_fleet.commands.doctor.missing_inputs import is_config_missing, missing_inputs, template_problems
from flyte_fleet.commands.doctor.node_sets import node_sets_of, node_terms, words_in
from flyte_fleet.commands.doctor.sample_tasks import CPU_TASK, GPU_TASK, sample_tasks
from flyte_fleet.commands.doctor.simulation import Simulation, placer_for, with_templates_found
from flyte_fleet.commands.doctor.tracing import Tracer
from flyte_fleet.documents.document import Document
from flyte_fleet.findings import Finding, Where, by_severity
from flyte_fleet.flyte.task import Task
from flyte_fleet.kube.pods import Demands
from flyte_fleet.lint.checks import find_problems
from flyte_fleet.lint.problem import Problem
from flyte_fleet.lint.text_checks import other_major
from flyte_fleet.live.install import Install
from flyte_fleet.placement.installation import Installation
from flyte_fleet.placement.placer import Placer
from flyte_fleet.proof.wording import describe


@dataclass(frozen=True)
class TaskRow:
    title: str
    # The titles of the node sets that can run the task.
    eligible: Sequence[str]
    # What to show if no node can.
    otherwise: str


@dataclass(frozen=True)
class Diagnosis:
    installation: Installation
    # The root cause comes first.
    findings: Sequence[Finding]
    rows: Sequence[TaskRow]
    # The nodes that can run the given pod, or else the given task.
    eligible: Sequence[str] | None


class Examination:
    def __init__(self, install: Install, task: Task | None = None, pod: Document | None = None) -> None:
        self._task, self._pod, self._written = task, pod, install.written
        self._installation, self._template_namespaces = with_templates_found(install)
        # This placer has every node, so its answers are exact. The search for causes uses node sets, for speed.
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
        model_label = self.placer.config.gpu_device_node_label if self.placer.config else None
        nodes = (node for (node,) in self._installation.pools.values())
        node_sets = node_sets_of(nodes, set(words_in(inputs)), model_label)
        self._unedited = self._start = Simulation(self._installation, install.written, node_sets)
        config_problems = [*find_problems(install.written, node_terms(node_sets)), *other_major(install.written)]
        # If Flyte does not start, pasted text is the most likely reason.
        leading = ("config-rejected", "pasted-text") if self.placer.config_error else ()
        self._startup_errors = [problem for problem in config_problems if problem.id in leading]
        for startup_error in self._startup_errors:
            self._start = self._start.edited(startup_error.edits)
        self._can_try = self._start.placer.config is not None and not is_config_missing(install.written)
        self._config_problems = [problem for problem in config_problems if problem not in self._startup_errors]
        self._config_problems += limits.default_gpu(self._start) if self._can_try else ()

    def of_task(self, task: Task) -> list[Finding]:
        """Return the findings that affect one task."""
        if not self._can_try:
            unseen = (one for one in missing_inputs(self._start, ()) if one.id == "config-unseen")
            return self._findings(
                [*(problem for problem in self._config_problems if problem.is_error), *self._startup_errors, *unseen]
            )
        tracer = Tracer(self._start, self._config_problems)
        tracer.trace(task)
        return self._findings(
            [*self._startup_errors, *tracer.problems, *tracer.affecting(task), *self._placement_warnings(task)]
        )

    def diagnosis(self) -> Diagnosis:
        problems = [*self._startup_errors, *self._config_problems]
        tasks = [self._task] if self._task else []
        if self._can_try:
            tracer = Tracer(self._start, self._config_problems)
            tracer.continue_from(*self._trace_pod())
            if self._task:
                tracer.trace(self._task)
            samples = sample_tasks(self._start, self._task)
            for sample in samples:
                tracer.trace(sample.task, sample.target, sample.warning)
            others = [problem for problem in self._cluster_problems() if not _repeats(problem, tracer.problems)]
            problems = [*self._startup_errors, *tracer.problems, *tracer.config_problems, *others]
            tasks += [sample.task for sample in samples if not sample.target and sample.task != Task()]
        rows = [self._row(task) for task in tasks if self._unedited.node_sets and not is_config_missing(self._written)]
        eligible = self.placer.place(self._task).eligible if self._task else None
        if self._pod:
            eligible = self.placer.feasible(Demands.of(self._pod.data["spec"]))
            rows[:0] = (
                [TaskRow("the given pod", self._eligible_for_pod(), "nowhere")] if self._unedited.node_sets else []
            )
        findings = self._findings([*problems, *missing_inputs(self._start, self._template_namespaces)])
        eligible = eligible if self._installation.pools else None
        return Diagnosis(self._installation, findings, list({row.title: row for row in rows}.values()), eligible)

    def _findings(self, problems: Sequence[Problem]) -> list[Finding]:
        ordered = sorted(
            problems, key=lambda problem: problem not in self._startup_errors and not _hides_config(problem)
        )
        return by_severity(problem.finding(self._written) for problem in ordered)

    def _row(self, task: Task) -> TaskRow:
        sim = self._unedited
        placement = sim.place(task)
        otherwise = f"a node that {sim.cloud_title} makes" if sim.makes_node_per_pod else "nowhere"
        if placement.rejected or placement.denied:
            otherwise = f"nowhere: rejected at the {placement.rejected.stage} stage" if placement.rejected else "denied"
        title = f"the given task ({describe(task)})" if task is self._task else describe(task)
        return TaskRow(title, [node_set.title for node_set in sim.eligible(task)], otherwise)

    def _eligible_for_pod(self) -> list[str]:
        """Return the node sets that fit the given pod. It has already been admitted, so nothing is added to it."""
        assert self._pod
        fitting = set(self._start.placer.feasible(Demands.of(self._pod.data["spec"])))
        return [node_set.title for node_set in self._start.node_sets if node_set.node.name in fitting]

    def _trace_pod(self) -> tuple[list[Problem], list[Problem]]:
        """Return why the given pod is Pending, and the config problems that do not contribute to that."""
        if not self._pod or not self._start.node_sets:
            return [], self._config_problems
        pod, where = self._pod.data, Where(self._pod.file)
        if (eligible := self._eligible_for_pod()) or self._start.makes_node_per_pod:
            return [pending.waiting(pod, eligible, self._start.cloud_title, where)], self._config_problems
        # The pod exists, so it has passed any limit.
        sim = self._start.edited(limits.without_limits(self._start))
        task = pending.task_for_pod(pod, sim)
        tracer = Tracer(sim, self._config_problems)
        tracer.trace(task)
        return [*tracer.problems, *pending.unexplained_by_config(pod, task, sim, where)], tracer.config_problems

    def _cluster_problems(self) -> Iterator[Problem]:
        sim = self._start
        yield from gpu_nodes.gpu_advertising_problems(sim)
        yield from limits.limit_problems(sim) if sim.config.version.major == 1 else ()
        yield from template_problems(sim)
        is_open = False
        for task in (*filter(None, [self._task]), CPU_TASK, GPU_TASK):
            problems = list(self._placement_warnings(task))
            yield from (problem for problem in problems if not (is_open and problem.id == "gpu-node-open"))
            is_open |= any(problem.id == "gpu-node-open" for problem in problems)
        key = sim.config.gpu_device_node_label
        lists_gpus = any(key in node_set.node.labels or node_set.has_gpu for node_set in sim.node_sets)
        is_key_set = sim.written.find("plugins", "k8s", "gpu-device-node-label")
        # No sample task names a GPU when none is listed, but the cloud's label for the model is known anyway.
        if sim.cloud_model_label and not (sim.makes_node_per_pod or lists_gpus or is_key_set):
            yield wrong_key(sim, sim.cloud_model_label, "accelerator-unreachable")

    def _placement_warnings(self, task: Task) -> Iterator[Problem]:
        """Yield warnings about a task that does run."""
        sim = self._start
        yield from gpu_nodes.open_to_cpu_tasks(sim, task)
        yield from gpu_nodes.relies_on_admission(sim, task)
        yield from gpu_nodes.may_get_mig_slice(sim, task)
        demands = sim.place(task).demands
        if not demands or not sim.runs(task):
            return
        if sim.platform and task.accelerator and (advice := sim.platform.unconfirmed_admission(demands)):
            yield Problem(advice.id, advice.message, advice.fix)
        if task.interruptible and sim.config.version.major > 1:
            message = "Flyte 2, up to 2.0.43, ignores a task's interruptible flag and reads only the run's"
            yield Problem("interruptible-per-run", message, "Run it with flyte.with_runcontext(interruptible=True).")
        elif task.interruptible and not sim.runs(replace(task, interruptible=False)):
            message = (
                f"Flyte runs the last retry of a task ({describe(task)}) as not interruptible, and no listed node can "
                "run it then"
            )
            yield Problem("task-may-wait", message, "Keep an on-demand pool that fits the task.")


def _hides_config(problem: Problem) -> bool:
    """Return whether the problem hides config from Flyte. Other problems may follow from it, so it is listed first."""
    return problem.id in ("pasted-text", "duplicate-key", "inline-unread") and not problem.edits


def _repeats(problem: Problem, reported: Sequence[Problem]) -> bool:
    """Return whether the problem is already reported, or an earlier fix also solves it."""
    return any(
        other.message == problem.message or (problem.edits and problem.edits.items() <= other.edits.items())
        for other in reported
    )
