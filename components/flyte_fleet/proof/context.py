"""What the proof is about: an installation, what its pools really are, and how to report a break."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import Protocol

from flyte_fleet.admission import task_pods
from flyte_fleet.admission.policy import FIRST_MINOR
from flyte_fleet.documents.document import dig, where_set
from flyte_fleet.findings import Finding, Where
from flyte_fleet.findings.ids import finding
from flyte_fleet.flyte.config import FlyteConfig
from flyte_fleet.flyte.values import INLINE_LIMITS
from flyte_fleet.kube.pods import PodSpec
from flyte_fleet.kube.quantity import Quantity
from flyte_fleet.kube.resources import CPU, EPHEMERAL_STORAGE, GPU, MEMORY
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
        self, placer: Placer, config: FlyteConfig, pools: Mapping[str, PoolTraits], default_accelerator: str | None
    ) -> None:
        self.placer = placer
        self.installation = placer.installation
        self.config = config
        self.pools = pools
        self.default_accelerator = default_accelerator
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
        """Flyte's limits that the values set. The others in force are its built-in ones."""
        written = {str(key).lower() for key in dig(self.installation.values, *INLINE_LIMITS) or ()}
        return {name: limit for name, limit in self.config.limits.items() if LIMIT_KEYS[name].lower() in written}

    @cached_property
    def template_keys(self) -> set[str]:
        """The labels on which the PodTemplates select."""
        selectors = (dig(template, "template", "spec", "nodeSelector") for template in self.placer.templates.values())
        return {key for selector in selectors for key in selector or ()}

    @cached_property
    def smaller(self) -> dict[str, list[PoolTraits]]:
        """For each pool, those of its kind that should take a task before it does, wherever they are."""
        kinds = defaultdict(list)
        for pool in self.pools.values():
            kinds[pool.node_type].append(pool)
        return {
            pool.name: [other for other in kind if not pool.allows_small_tasks and other.is_smaller_than(pool)]
            for kind in kinds.values()
            for pool in kind
        }

    @cached_property
    def _rooms_below(self) -> dict[str, tuple[list[PoolTraits], list[list[float]]]]:
        rooms = {name: task_pods.room(pool.assured) for name, pool in self.pools.items()}
        below = {
            name: [other for other in self.smaller[name] if other.covers(pool)] for name, pool in self.pools.items()
        }
        return {name: (others, [rooms[other.name] for other in others]) for name, others in below.items()}

    def smaller_that_holds(self, pool: PoolTraits, spec: PodSpec) -> PoolTraits | None:
        others, rooms = self._rooms_below[pool.name]
        if not others:
            return None
        fitting = task_pods.fitting(task_pods.request(spec), rooms)
        return next((other for other, fits in zip(others, fitting, strict=True) if fits), None)

    def where_in_values(self, *path: str | int) -> Where | None:
        return where_set(self.installation.value_sources, *path)

    def has_reported(self, finding_id: str, pool: PoolTraits | None) -> bool:
        return (finding_id, pool and pool.name) in self._findings

    def report(
        self, finding_id: str, message: str, fix: str, pool: PoolTraits | None = None, where: Where | None = None
    ) -> None:
        """Only the first sighting of a break on a pool is kept."""
        name = pool.name if pool else None
        self._findings.setdefault(
            (finding_id, name), finding(finding_id, message, fix, where or (pool.where if pool else None), name)
        )

    def report_break(
        self, finding_id: str, message: str, fix: str, pool: PoolTraits, restores: str, where: Where | None = None
    ) -> None:
        """The fleet cannot change an existing pool, so there a break is a warning that says what `restores` it."""
        if not pool.read_only:
            self.report(finding_id, message, fix, pool, where)
            return
        fix = f"Add {restores} to the pool in your cloud, and list it under the pool here." if restores else fix
        self._findings.setdefault(
            (finding_id, pool.name), finding("existing-pool-weaker", message, fix, pool.where, pool.name)
        )
