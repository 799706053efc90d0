"""Plans a declaration and checks the plan. The `check` command and `Fleet` both start here."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from flyte_fleet.cost.budget import budget_findings
from flyte_fleet.cost.model import FleetCost, fleet_cost
from flyte_fleet.documents.document import Document, Json
from flyte_fleet.findings import Finding, by_severity
from flyte_fleet.findings.ids import OF_A_CHANGE, OF_AN_UPDATE, OF_LIVE_NODES, finding
from flyte_fleet.findings.ids.cost import OF_A_BUDGET
from flyte_fleet.findings.ids.source import OF_SOURCE
from flyte_fleet.kube.resources import Amounts
from flyte_fleet.placement.placer import Placement
from flyte_fleet.plan.advice import advise
from flyte_fleet.plan.planned import Plan
from flyte_fleet.plan.planner import make_plan
from flyte_fleet.proof.needs.database import password_to_set
from flyte_fleet.proof.needs.prove import prove_needs
from flyte_fleet.proof.needs.release import Release
from flyte_fleet.proof.prove import prove
from flyte_fleet.proof.rows import Row
from flyte_fleet.spec.declaration import Declaration
from flyte_fleet.spec.stack import stack_file_warnings


@dataclass(frozen=True)
class Assessment:
    """A plan, what is wrong with it, and where each kind of task would run."""

    plan: Plan
    # Errors come first. Findings that the user accepts are in `accepted` instead.
    findings: Sequence[Finding]
    accepted: Sequence[Finding]
    placements: Sequence[Row]
    sampled: Sequence[Placement]
    # The stack's keys for Pulumi's providers, where they are known. They may name the region of the prices.
    provider_config: Json = field(default_factory=dict, repr=False)

    @cached_property
    def cost(self) -> FleetCost:
        return fleet_cost(self.plan, self.provider_config)

    @property
    def password_command(self) -> str | None:
        """Return the command that sets the database password, if the stack file leaves it empty."""
        return password_to_set(Release(self.plan.declaration, self.plan.installation))

    def placement_data(self) -> list[Json]:
        """Return the placements as they appear in the stack's `placement` output."""
        return [
            {
                "task": row.title,
                "workload": row.is_workload,
                "pools": list(row.placement.eligible),
                "elsewhere": row.elsewhere,
                "write": row.line or "",
            }
            for row in self.placements
        ]


def assured_sizes(plan: Plan) -> dict[str, list[Amounts]]:
    """Return what a task can count on in each size of each pool, the largest first."""
    return {pool.name: [size.resources.assured for size in pool.sizes] for pool in plan.pools}


def assess(declaration: Declaration) -> Assessment:
    """Plan the fleet and run every check. Invalid input raises FleetError, and a failed check is a finding."""
    plan = make_plan(declaration)
    traits = {pool.name: pool.traits for pool in plan.pools}
    default, workloads = declaration.default_accelerator, declaration.workloads
    proof = prove(plan.installation, traits, default, workloads, max_nodes(plan), assured_sizes(plan))
    needs = prove_needs(Release(declaration, plan.installation))
    found = [*_lint_values(plan, proof.findings), *proof.findings, *needs, *advise(plan)]
    found += stack_file_warnings(declaration.source)
    assessment = Assessment(plan, (), (), proof.rows, proof.sampled)
    return with_findings(assessment, [*found, *_budget_findings(assessment)])


def with_provider_config(assessment: Assessment, config: Json) -> Assessment:
    """Return the assessment priced in the region that these keys name, if the fleet's own keys name none."""
    priced = replace(assessment, provider_config=config)
    others = [one for one in (*assessment.findings, *assessment.accepted) if one.id not in OF_A_BUDGET]
    has_budget = assessment.plan.declaration.spec.monthly_budget
    return with_findings(priced, [*others, *_budget_findings(priced)]) if has_budget else priced


def _budget_findings(assessment: Assessment) -> list[Finding]:
    # Without a budget, an update reads no price.
    return list(budget_findings(assessment.cost)) if assessment.plan.declaration.spec.monthly_budget else []


def max_nodes(plan: Plan) -> dict[str, int | None]:
    """Return each pool's `max`. None means that the stack sets no limit."""
    return {pool.name: pool.spec.max if pool.traits.has_own_nodes else None for pool in plan.pools}


def _lint_values(plan: Plan, proven: Sequence[Finding]) -> list[Finding]:
    """Return the mistakes in the user's own Helm values."""
    if not plan.user_values:
        return []
    # Imported here, so that a stack with no Helm values of its own starts faster.
    from flyte_fleet.lint.checks import config_findings

    found = config_findings(plan.installation, proven)
    if not any(one.id == "built-ins-replaced" for one in found):
        return found
    # With flyte.task_identity, the overlay puts back some of what the user's values replace.
    with_overlay = replace(plan.installation, value_sources=(*plan.installation.value_sources, Document(plan.overlay)))
    remaining = {one.message for one in config_findings(with_overlay, proven)}
    return [one for one in found if one.id != "built-ins-replaced" or one.message in remaining]


def with_findings(assessment: Assessment, findings: Sequence[Finding]) -> Assessment:
    """Return the assessment with these findings instead of its own, split by whether the user accepts them."""
    declaration = assessment.plan.declaration
    found = by_severity(one for one in findings if one.id != "unused-accept")
    accept = declaration.spec.accept
    accepted = [one for one in found if is_accepted(one, accept)]
    used = {entry for one in accepted for entry in _entries_for(one)}
    unused = [
        finding(
            "unused-accept",
            f"accept lists {entry}, but there is no such warning now",
            "Remove it.",
            declaration.source.where("accept", position),
        )
        for position, entry in enumerate(accept)
        if entry not in used and entry.partition(":")[0] not in OF_A_CHANGE | OF_AN_UPDATE | OF_LIVE_NODES | OF_SOURCE
    ]
    left = [one for one in found if not is_accepted(one, accept)]
    return replace(assessment, findings=left + unused, accepted=accepted)


def is_accepted(one: Finding, accept: Sequence[str]) -> bool:
    return not _entries_for(one).isdisjoint(accept)


def _entries_for(one: Finding) -> set[str]:
    """Return the entries of `accept` that would silence the finding."""
    return set() if one.severity == "error" else {one.id, f"{one.id}:{one.pool}"}
