"""The state that the proof's checks share: an installation, its pools' traits, and the findings so far."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Protocol

from flyte_fleet.admission import task_pods
from flyte_fleet.admission.policy import FIRST_MINOR
from flyte_fleet.clouds.karpenter import BEFORE_AN_EDIT
from flyte_fleet.clouds.listing import KARPENTER_POOL_LABELS
from flyte_fleet.documents.document import dig, where_set
from flyte_fleet.findings import Finding, Where
from flyte_fleet.findings.ids import finding
from flyte_fleet.flyte.config import FlyteConfig
from flyte_fleet.flyte.values import INLINE_LIMITS
from flyte_fleet.kube.pods import PodSpec
from flyte_fleet.kube.quantity import Quantity
from flyte_fleet.kube.resources import CPU, EPHEMERAL_STORAGE, GPU, MEMORY, Amounts
from flyte_fleet.kube.taints import Taint
from flyte_fleet.placement.installation import Installation, PoolTraits
from flyte_fleet.placement.placer import Placer

LIMIT_KEYS = {CPU: "cpu", MEMORY: "memory", GPU: "gpu", EPHEMERAL_STORAGE: "ephemeralStorage"}


class Planned(Protocol):
    """The parts of a plan that the proof reads. It sees nothing of how they were made."""

    @property
    def installation(self) -> Installation: ...
    @property
    def traits(self) -> Mapping[str, PoolTraits]: ...
    @property
    def default_accelerator(self) -> str | None: ...


class ProofContext:
    def __init__(
        self,
        placer: Placer,
        config: FlyteConfig,
        pools: Mapping[str, PoolTraits],
        default_accelerator: str | None,
        sizes: Mapping[str, Sequence[Amounts]] | None = None,
    ) -> None:
        self.placer = placer
        self.installation = placer.installation
        self.config = config
        self.pools = pools
        self._sizes = sizes or {}
        self.default_accelerator = default_accelerator
        # The cluster is new enough for the routing policy.
        self.can_have_policy = (self.installation.kubernetes_minor or 0) >= FIRST_MINOR
        self._findings: dict[tuple[str, str | None], Finding] = {}

    @classmethod
    def of(cls, plan: Planned, placer: Placer | None = None) -> ProofContext | None:
        """Return the plan's context, or None if Flyte refuses its config, so that no task runs at all.

        With a `placer`, tasks are placed on that one's installation in place of the plan's.
        """
        placer = placer or Placer(plan.installation)
        return cls(placer, placer.config, plan.traits, plan.default_accelerator) if placer.config else None

    @property
    def findings(self) -> list[Finding]:
        return list(self._findings.values())

    @cached_property
    def user_limits(self) -> dict[str, Quantity]:
        """Return the task limits that the user's values set. Any others in force are Flyte's built-in ones."""
        written = {str(key).lower() for key in dig(self.installation.values, *INLINE_LIMITS) or ()}
        return {name: limit for name, limit in self.config.limits.items() if LIMIT_KEYS[name].lower() in written}

    @cached_property
    def has_karpenter(self) -> bool:
        """Return whether the fleet creates a Karpenter pool."""
        return not all(pool.edits_reach_nodes for pool in self.pools.values())

    @cached_property
    def template_keys(self) -> set[str]:
        """Return the label keys on which the PodTemplates select."""
        selectors = (dig(template, "template", "spec", "nodeSelector") for template in self.placer.templates.values())
        return {key for selector in selectors for key in selector or ()}

    @cached_property
    def smaller(self) -> dict[str, list[PoolTraits]]:
        """Return, for each pool, the smaller pools of the same node type, in whatever zone they are."""
        by_type = defaultdict(list)
        for pool in self.pools.values():
            by_type[pool.node_type].append(pool)
        return {
            pool.name: [other for other in alike if not pool.allows_small_tasks and other.is_smaller_than(pool)]
            for alike in by_type.values()
            for pool in alike
        }

    @cached_property
    def _smaller_capacities(self) -> dict[str, tuple[list[PoolTraits], list[list[float]]]]:
        capacities = {name: task_pods.room(pool.assured) for name, pool in self.pools.items()}
        below = {
            name: [other for other in self.smaller[name] if other.covers(pool)] for name, pool in self.pools.items()
        }
        return {name: (others, [capacities[other.name] for other in others]) for name, others in below.items()}

    def smaller_that_holds(self, pool: PoolTraits, spec: PodSpec) -> PoolTraits | None:
        """Return a smaller pool that is in all of this pool's zones and is sure to fit the pod."""
        others, capacities = self._smaller_capacities[pool.name]
        if not others:
            return None
        fitting = task_pods.fitting(task_pods.request(spec), capacities)
        return next((other for other, fits in zip(others, fitting, strict=True) if fits), None)

    def sizes_of(self, pool: PoolTraits) -> list[Amounts]:
        """Return what a task can count on in each size of the pool's nodes, the smallest first."""
        # Where a node is made to fit each pod, no size is cheaper for the same pod.
        sizes = None if pool.routed_by_selector else self._sizes.get(pool.name)
        return [{GPU: pool.gpus, **size} for size in reversed(sizes)] if sizes else [{**pool.assured, GPU: pool.gpus}]

    def where_in_values(self, *path: str | int) -> Where | None:
        return where_set(self.installation.value_sources, *path)

    def has_reported(self, finding_id: str, pool: PoolTraits | None) -> bool:
        return (finding_id, pool and pool.name) in self._findings

    def report(
        self, finding_id: str, message: str, fix: str, pool: PoolTraits | None = None, where: Where | None = None
    ) -> None:
        """Record a finding, unless the same id has already been reported for that pool."""
        name = pool.name if pool else None
        self._findings.setdefault(
            (finding_id, name), finding(finding_id, message, fix, where or (pool.where if pool else None), name)
        )

    def report_violation(
        self,
        finding_id: str,
        message: str,
        fix: str,
        pool: PoolTraits,
        missing: str | Taint,
        where: Where | None = None,
    ) -> None:
        """Record a broken promise. On a read-only pool it is only a warning, whose fix is to add what is `missing`."""
        if not pool.read_only:
            self.report(finding_id, message, fix, pool, where)
            return
        fix = self._fix_in_cloud(pool, missing) if missing else fix
        self._findings.setdefault(
            (finding_id, pool.name), finding("existing-pool-weaker", message, fix, pool.where, pool.name)
        )

    def _fix_in_cloud(self, pool: PoolTraits, missing: str | Taint) -> str:
        node, what = (
            self.installation.pools[pool.name][0],
            f"the taint {missing}" if isinstance(missing, Taint) else missing,
        )
        fix = f"Add {what} to the pool in your cloud, and list it under the pool here."
        if any(key in node.labels for key in KARPENTER_POOL_LABELS):
            fix += f" {BEFORE_AN_EDIT}"
        if isinstance(missing, Taint) and not any(taint.repels for taint in node.taints):
            fix += " Keep one of the cluster's pools untainted, for DNS and Flyte's own server."
        return fix
