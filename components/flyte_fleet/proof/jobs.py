"""Checks that each pod of a distributed job is placed as a plain task of its size would be."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

from flyte_fleet.admission.policy import FIRST_MINOR
from flyte_fleet.documents.document import dig
from flyte_fleet.findings import listed
from flyte_fleet.flyte.jobs import ADD_GPUS_LATE, ROLES, Job, Role
from flyte_fleet.flyte.plugins import PLUGIN_TITLES, Plugin
from flyte_fleet.flyte.task import Task
from flyte_fleet.kube.resources import GPU
from flyte_fleet.kube.taints import Taint
from flyte_fleet.placement.installation import PoolTraits
from flyte_fleet.placement.placer import Placement, closest_refusals
from flyte_fleet.proof.context import ProofContext
from flyte_fleet.proof.fabric import has_fabric
from flyte_fleet.proof.samples import SMALL, largest, sized, task_for_hardware

# The SDKs' arguments that give a job's workers a pod template of their own.
_WORKER_TEMPLATES: dict[Plugin, str] = {
    "ray": 'WorkerNodeConfig(pod_template=), with the resources in its container "ray-worker",',
    "spark": "Spark(executor_pod=)",
}
_NO_GPU = Role(sized(Task(), SMALL).requests)


def check_jobs(context: ProofContext) -> list[Placement]:
    """Report where a job is placed worse than a plain task, and return the placements that were checked."""
    proof = _JobProof(context)
    for pool in context.pools.values() if context.installation.plugins else ():
        if pool.gpus and not pool.closed:
            proof.check(pool)
    return proof.judged


class _JobProof:
    def __init__(self, context: ProofContext) -> None:
        self.context = context
        self.plugins = context.installation.plugins
        self.is_flyte_2 = context.config.version.major > 1
        self.judged: list[Placement] = []
        self._ignored_accelerators: set[tuple[str | None, str | None]] = set()

    def check(self, pool: PoolTraits) -> None:
        """Try each way in which a plain task that fills the pool reaches it."""
        context = self.context
        bare = sized(Task(interruptible=pool.interruptible_only), largest(context, pool, pool.assured))
        by_name, named = replace(bare, pod_template_name=pool.name), task_for_hardware(context, pool)
        by_model = named and replace(bare, accelerator=named.accelerator, partition=named.partition)
        for task in (bare, by_model, by_name):
            if task and pool.name in context.placer.place(task).eligible:
                self._check_workers(pool, task)
                if task is bare:
                    self._check_helpers_keep_off(task)
                if task is by_name and (pool.opt_in or pool.fabric):
                    self._check_helpers_run(pool, task)
                if task is by_name and pool.fabric:
                    self._check_fabric(pool, task)

    def _check_fabric(self, pool: PoolTraits, task: Task) -> None:
        """Check that workers with resources of their own still ask for the fabric."""
        workers = {one: self.context.placer.place_job(self._job_like(one, task), ROLES[one][0]) for one in self.plugins}
        if losing := [one for one, pod in workers.items() if pod.eligible and not has_fabric(self.context, pod, pool)]:
            self.context.report(
                "job-loses-fabric",
                f"{_roles(losing, 0)} with resources of its own runs on the pool {pool.name} without its "
                f"{pool.fabric}: the plugin drops the PodTemplate's request",
                "Train across nodes with a PyTorch, MPI or Ray job.",
                pool,
            )

    def _place(self, job: Job, role: str) -> Placement:
        self.judged.append(self.context.placer.place_job(job, role))
        return self.judged[-1]

    def _job_like(self, plugin: Plugin, task: Task) -> Job:
        """Return the job whose workers ask for what the task does, and whose other pods need no GPU if they can."""
        worker, helper, *_ = ROLES[plugin]
        small = sized(task, SMALL)
        if not (task.accelerator and self.is_flyte_2):
            return Job(plugin, small, {worker: Role(task.requests), helper: _NO_GPU})
        # Flyte 2's SDK names an accelerator only together with a count, and only Ray's roles can name one.
        if plugin == "ray":
            role = Role(task.requests, task.accelerator, task.partition)
            return Job(plugin, replace(small, accelerator=None, partition=None), {worker: role, helper: _NO_GPU})
        return Job(plugin, task)

    def _check_workers(self, pool: PoolTraits, task: Task) -> None:
        """Check that workers that ask for what the task does reach the pool too."""
        stranded: dict[Plugin, Placement] = {}
        ignoring: list[Plugin] = []
        for plugin in self.plugins:
            worker = self._place(self._job_like(plugin, task), ROLES[plugin][0])
            if task.accelerator and plugin in ADD_GPUS_LATE and not self.is_flyte_2:
                ignoring += [plugin] if self._needs_its_accelerator(pool, worker) else []
            elif worker.denied:
                self._report_denied(plugin, worker.denied.message)
            elif pool.name not in worker.eligible:
                stranded[plugin] = worker
        if stranded:
            self._report_stranded(pool, stranded)
        if ignoring and (pool.accelerator, pool.partition) not in self._ignored_accelerators:
            self._ignored_accelerators.add((pool.accelerator, pool.partition))
            self._report_ignored(pool, ignoring)

    def _needs_its_accelerator(self, pool: PoolTraits, worker: Placement) -> bool:
        """Return whether a worker misses the pool because it lost its accelerator, and not for another reason."""
        is_default = pool.accelerator == self.context.default_accelerator and not pool.partition
        return pool.name not in worker.eligible and (bool(worker.denied) or not is_default)

    def _check_helpers_run(self, pool: PoolTraits, task: Task) -> None:
        """Check that a job's pods without GPUs, such as its launcher, can run when the job names the pool."""
        # PyTorch's master trains as a worker does, so it has GPUs.
        plugins = (plugin for plugin in self.plugins if plugin != "pytorch")
        pinned = [one for one in plugins if not self._place(self._job_like(one, task), ROLES[one][1]).eligible]
        if pinned:
            self.context.report(
                "job-role-pinned",
                f"a job that names the pool {pool.name} waits for ever if one of its pods has no GPU, such as "
                f"{_roles(pinned, 1)}: Flyte sends every pod of the job there, and the pool admits only GPU pods",
                self._how_to_select(pool, pinned, f"name {pool.name}"),
                pool,
            )

    def _check_helpers_keep_off(self, task: Task) -> None:
        """Check that a job's pods without GPUs stay off GPU pools."""
        if self.context.has_reported("job-role-on-gpu", None):
            return

        def strays(plugin: Plugin) -> bool:
            helper = self._place(Job(plugin, task, {ROLES[plugin][1]: _NO_GPU}), ROLES[plugin][1])
            has_gpus = helper.demands and helper.demands.requests.get(GPU)
            return not has_gpus and any(self.context.pools[name].gpus for name in helper.eligible)

        if straying := list(filter(strays, self.plugins)):
            self.context.report(
                "job-role-on-gpu",
                f"if a job's task asks for GPUs, {_roles(straying, 1)} can run on a GPU pool without using a GPU. "
                f"The routing policy prevents that from Kubernetes 1.{FIRST_MINOR}",
                "Upgrade the cluster." if self.is_flyte_2 else "Ask for GPUs in the workers' config, not on the task.",
            )

    def _report_denied(self, plugin: Plugin, reason: str) -> None:
        self.context.report(
            "job-pod-denied",
            f"{_roles([plugin], 0)} gets no pod if it asks for GPUs in the job's config: {reason}",
            "Ask for GPUs on the task, and give no role resources of its own. Every pod of the job then takes GPUs.",
        )

    def _report_stranded(self, pool: PoolTraits, workers: dict[Plugin, Placement]) -> None:
        worker = next(iter(workers.values()))
        reasons = "; ".join(self.context.placer.reasons(worker, pool.name))
        taints = self._untolerated(worker, pool)
        upgrade = [] if self.context.can_have_policy else [f"Upgrade to Kubernetes 1.{FIRST_MINOR}, or else:"]
        advice = _advice(
            workers,
            lambda template: f"give {template} a V1PodSpec with {_tolerations(taints)}",
            "ask for the GPUs on the task too, so that Flyte adds the tolerations",
        )
        self.context.report(
            "job-workers-stranded",
            f"{_roles(workers, 0)} cannot run on the pool {pool.name} if only the job's config asks for GPUs, "
            f"though a plain task of that size can: {reasons}",
            "\n".join([*upgrade, advice]),
            pool,
        )

    def _report_ignored(self, pool: PoolTraits, plugins: list[Plugin]) -> None:
        model = " ".join(filter(None, (pool.accelerator, pool.partition)))
        self.context.report(
            "job-accelerator-ignored",
            f"Flyte 1 ignores accelerator= on a task without GPUs, so {_roles(plugins, 0)} that is meant for {model} "
            f"is placed as if it named no accelerator, and misses the pool {pool.name}",
            self._how_to_select(pool, plugins, "set accelerator="),
            pool,
        )

    def _how_to_select(self, pool: PoolTraits, plugins: Collection[Plugin], on_task: str) -> str:
        """Return what to write so that the workers run on the pool and every other pod of the job runs too."""
        placer = self.context.placer
        if pool.fabric and on_task.startswith("name "):
            # A pod that only selects the pool's nodes would not get the fabric.
            return (
                f"Ask for GPUs and {on_task} on the task, so that every pod of the job takes GPUs. Each then holds a "
                f"node's whole {pool.fabric}, so count them all in `max`."
            )
        selector = dig(placer.templates.get(pool.name), "template", "spec", "nodeSelector") or {}
        taints = self._untolerated(placer.place(sized(Task(interruptible=pool.interruptible_only), SMALL)), pool)
        pairs = ", ".join(f'"{key}": "{value}"' for key, value in selector.items())
        return _advice(
            plugins,
            lambda template: (
                f"do not {on_task} on the task. Give {template} a V1PodSpec with node_selector={{{pairs}}} "
                f"and {_tolerations(taints)}"
            ),
            f"ask for GPUs and {on_task} on the task, so that every pod of the job takes a GPU",
        )

    def _untolerated(self, placement: Placement, pool: PoolTraits) -> list[Taint]:
        nodes = self.context.installation.pools[pool.name]
        refusals = closest_refusals(placement.demands, nodes) if placement.demands else []
        taints = (refusal.subject for refusal in refusals if isinstance(refusal.subject, Taint))
        # The API server adds that toleration to each pod with GPUs.
        return [taint for taint in taints if (taint.key, taint.effect) != (GPU, "NoSchedule")]


def _advice(plugins: Collection[Plugin], with_template: Callable[[str], str], without: str) -> str:
    """Return a line for each plugin whose workers can have a pod template, and one line for the other plugins."""
    lines = [
        f"For {PLUGIN_TITLES[plugin]}, {with_template(_WORKER_TEMPLATES[plugin])}."
        for plugin in plugins
        if plugin in _WORKER_TEMPLATES
    ]
    others = [PLUGIN_TITLES[plugin] for plugin in plugins if plugin not in _WORKER_TEMPLATES]
    return "\n".join([*lines, *([f"For {listed(others)}, {without}."] if others else [])])


def _roles(plugins: Iterable[Plugin], position: int) -> str:
    """Return words such as `a Ray worker or a Spark executor`."""
    names = [
        f"{'an' if plugin == 'mpi' else 'a'} {PLUGIN_TITLES[plugin]} {ROLES[plugin][position]}" for plugin in plugins
    ]
    return listed(names, last="or")


def _tolerations(taints: Iterable[Taint]) -> str:
    calls = (f'V1Toleration(key="{taint.key}", operator="Equal", value="{taint.value}")' for taint in taints)
    return f"tolerations=[{', '.join(calls)}]"
