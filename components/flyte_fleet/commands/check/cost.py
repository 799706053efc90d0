"""The parts of `check`'s report that say what the stack costs, and which quota it needs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from flyte_fleet.clouds.pricing import Pricing
from flyte_fleet.clouds.quota import QuotaNeed
from flyte_fleet.commands.output.model import Block, Heading, Paragraph, Table
from flyte_fleet.cost.model import FIGURES, FleetCost, PoolCost
from flyte_fleet.cost.quota import peak_quota
from flyte_fleet.cost.tasks import task_hours
from flyte_fleet.cost.wording import (
    estimate_notes,
    hourly,
    hourly_range,
    list_prices,
    monthly,
    node_hourly,
    reservation_note,
)
from flyte_fleet.findings import listed
from flyte_fleet.proof.rows import Row

_MOST_POOLS = 10


def with_hours(table: Table, rows: Sequence[Row], cost: FleetCost) -> Table:
    """Return a table of tasks with an hour of each one's pod, after the column that says where it runs."""
    at = table.header.index("Runs on") + 1
    hours = [hourly_range(task_hours(cost, row.placement)) for row in rows]
    return Table(
        (*table.header[:at], "An hour", *table.header[at:]),
        [(*cells[:at], hour, *cells[at:]) for cells, hour in zip(table.rows, hours, strict=True)],
        tuple(column + (column >= at) for column in table.code_columns),
    )


def price_blocks(cost: FleetCost) -> Iterator[Block]:
    """Yield the table of what each pool and the whole stack cost."""
    rows = [_pool_row(name, pool, cost.pricing) for name, pool in cost.pools.items()]
    if cost.foundation:
        parts = ", ".join(f"{name} {monthly(price).removeprefix('about ')}" for name, price in cost.foundation.items())
        rows.append(("Foundation", "", "", monthly(cost.fixed), monthly(cost.fixed), f"approximate rates: {parts}"))
    gaps = [name for name, pool in cost.pools.items() if not pool.month("peak").is_complete]
    gaps += ["the foundation"] * (not cost.fixed.is_complete)
    totals = [monthly(cost.month(figure)) for figure in FIGURES]
    rows.append(("Total", "", "", *totals, f"unknown for {listed(gaps, 3)}" if gaps else ""))
    header = ("Pool", "Node-hour", "GPU-hour", "Idle month", "Peak month", "Notes")
    columns = len(header) - (not any(row[-1] for row in rows))
    yield Heading(f"Cost in US dollars, at {list_prices(cost.pricing)}{_in_region(cost)}")
    yield Table(header[:columns], [row[:columns] for row in rows])
    if cost.pricing.region is None:
        yield Paragraph("The stack names no region, so prices are borrowed. Set cluster.location.")
    yield from map(Paragraph, _left_out(cost))


def quota_blocks(cost: FleetCost) -> Iterator[Block]:
    if needs := peak_quota(cost):
        yield Heading("Quota to ask for, with every pool at its max")
        yield Table(("For", "Amount", "Quota"), list(map(_quota_row, needs)))


def _left_out(cost: FleetCost) -> Iterator[str]:
    """Yield a sentence for each thing that may be billed when no task runs, and that the idle month lacks."""
    for name, each in cost.pools.items():
        if each.pool.spec.reservation:
            yield f"{reservation_note(name, each)}."
    for name in (name for name, each in cost.pools.items() if each.pool.hardware.capacity_block):
        yield (
            f"{name} has a Capacity Block, which is paid for in advance, whether or not the pool has nodes. Set its "
            "`price_per_hour` to the block's price for one machine."
        )
    if existing := [name for name, each in cost.pools.items() if each.pool.spec.existing and not each.pool.spec.min]:
        yield (
            f"The idle month counts no node of {listed(existing)}, whatever runs there now. "
            "Set `min` of an existing pool to the number of nodes that it keeps."
        )


def _in_region(cost: FleetCost) -> str:
    return f" in {cost.pricing.region[:40]}" if cost.pricing.region else ""


def _pool_row(name: str, cost: PoolCost, pricing: Pricing) -> tuple[str, ...]:
    spec, has_nodes = cost.pool.spec, cost.pool.traits.has_own_nodes
    by_pod = None if cost.node_hour.is_complete else pricing.pod(cost.pool.hardware, {})
    reasons = by_pod.estimates if by_pod else estimate_notes(cost)
    notes = {
        "your price": spec.price_per_hour is not None,
        "set price_per_hour": has_nodes and not cost.node_hour.is_complete,
        "draining": spec.draining,
        "no max": cost.nodes("peak") is None,
        "reserved": spec.reservation or spec.capacity_block,
    }
    return (
        name,
        node_hourly(cost),
        hourly(cost.gpu_hour),
        *(monthly(cost.month(figure)) for figure in FIGURES),
        ", ".join([*reasons, *(note for note, applies in notes.items() if applies)]),
    )


def _quota_row(need: QuotaNeed) -> tuple[str, ...]:
    quota = need.quota
    unit = quota.unit.removesuffix("s") if need.amount == 1 else quota.unit
    amount = f"{unit}, no max" if need.amount is None else f"{need.amount:,} {unit}"
    return listed(need.pools, _MOST_POOLS), amount, f"{quota.name} ({quota.code})" if quota.code else quota.name
