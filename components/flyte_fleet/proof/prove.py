"""The proof: it places sample tasks on what the plan emits, and checks each promise of docs/promises.md."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from flyte_fleet.documents.document import where_set
from flyte_fleet.findings import Finding
from flyte_fleet.findings.ids import finding
from flyte_fleet.kube.resources import Amounts
from flyte_fleet.placement.installation import Installation, PoolTraits, Workload
from flyte_fleet.placement.placer import Placement, Placer
from flyte_fleet.proof.caveats import check_caveats
from flyte_fleet.proof.context import ProofContext
from flyte_fleet.proof.exclusion import check_exclusion, check_zero_gpus
from flyte_fleet.proof.jobs import check_jobs
from flyte_fleet.proof.neighbours import check_device_plugin, check_other_pods, check_tasks_stay
from flyte_fleet.proof.quotas import check_quotas
from flyte_fleet.proof.reach import check_reach, check_user_limits
from flyte_fleet.proof.rows import Row, check_workload, rows
from flyte_fleet.proof.samples import samples
from flyte_fleet.proof.whole_jobs import check_workload_jobs


@dataclass(frozen=True)
class Proof:
    findings: list[Finding]
    rows: list[Row]
    # Every placement that was checked, for `rehearse` to repeat on a real scheduler.
    sampled: list[Placement]


def prove(
    installation: Installation,
    pools: Mapping[str, PoolTraits],
    default_accelerator: str | None,
    workloads: Sequence[Workload] = (),
    max_nodes: Mapping[str, int | None] | None = None,
    sizes: Mapping[str, Sequence[Amounts]] | None = None,
) -> Proof:
    """Return every broken promise, and the table of where tasks run.

    `max_nodes` has each pool's `max`, and `sizes` what a task can count on in each of its sizes, the largest first.
    """
    placer = Placer(installation, quotas=False)
    if placer.config is None:
        assert placer.config_error
        where = where_set(installation.value_sources, *placer.config_error.path)
        return Proof([finding("config-rejected", placer.config_error.message, "Correct the value.", where)], [], [])
    context = ProofContext(placer, placer.config, pools, default_accelerator, sizes)
    judged: dict[int, Placement] = {}
    for sample in samples(context):
        placement = placer.place(sample.task)
        if id(placement) not in judged:
            judged[id(placement)] = placement
            check_exclusion(context, sample, placement)
        if sample.target:
            check_reach(context, sample, placement, sample.target)
    for check in (
        check_zero_gpus,
        check_tasks_stay,
        check_other_pods,
        check_device_plugin,
        check_user_limits,
        check_caveats,
    ):
        check(context)
    of_jobs = check_jobs(context)
    of_workloads = [found for workload in workloads for found in check_workload(context, workload)]
    of_workloads += check_workload_jobs(context, workloads, max_nodes or {})
    table, of_quotas = check_quotas(installation, rows(context, workloads), judged.values())
    return Proof(context.findings + of_workloads + of_quotas, table, [*judged.values(), *of_jobs])
