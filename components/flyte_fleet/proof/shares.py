"""The CPU and memory that a printed line asks for: the task's share of a node.

Flyte 1 gives a task that names no memory a limit of 200Mi, in which little more than Python itself fits.
"""

from __future__ import annotations

from collections.abc import Mapping
from fractions import Fraction

from flyte_fleet.flyte.task import Task
from flyte_fleet.kube.quantity import GIB, MIB, Quantity
from flyte_fleet.kube.resources import CPU, MEMORY, to_amount
from flyte_fleet.placement.installation import PoolTraits
from flyte_fleet.proof.context import ProofContext
from flyte_fleet.proof.neighbours import may_run_elsewhere
from flyte_fleet.proof.samples import SMALL, asked_amounts, largest, sized

# The millicores given to a task that asks for nothing, unless Flyte's default is more.
_PLAIN_CPU = 2000
# For a task on the cluster's other nodes, whose size is unknown.
_MODEST = {CPU: 1000, MEMORY: 2 * GIB}
# A share is rounded down to the largest of these steps that loses less than a quarter of it.
_STEPS = {CPU: (1000, 100, 10), MEMORY: (GIB, 128 * MIB, MIB)}
_FEWEST_STEPS = 4


def with_share(context: ProofContext, task: Task) -> Task:
    """Return the task with a CPU and memory request added, chosen so that it still runs on each of its pools."""
    place = context.placer.place
    asked = {name: amount for name, amount in asked_amounts(task).items() if amount != SMALL.get(name)}
    # Where Flyte's defaults fit no pool, a task with an explicit size may still fit one.
    pools = place(task).eligible or place(sized(task, SMALL | asked)).eligible
    if not pools:
        limits = _amounts(context.config.limits)
        modest = {name: min(amount, limits.get(name, amount)) for name, amount in _MODEST.items()}
        return sized(task, modest | asked) if may_run_elsewhere(context, place(task)) else task
    shares = [_share(context, context.pools[pool], asked) for pool in pools]
    share = {name: _rounded(name, min(each[name] for each in shares)) for name in _STEPS}
    # A share below Flyte's default may fit a smaller pool, and the routing policy would then send it there.
    defaults = _amounts(context.config.defaults)
    at_least_default = {name: max(amount, defaults.get(name, 0)) for name, amount in share.items()}
    candidates = (sized(task, amounts | asked) for amounts in (share, at_least_default))
    return next((one for one in candidates if set(place(one).eligible).issuperset(pools)), task)


def _share(context: ProofContext, pool: PoolTraits, asked: dict[str, int]) -> dict[str, int]:
    """Return the task's share of the CPU and memory of the smallest node that has what it asks for."""
    sizes = context.sizes_of(pool)
    holding = (size for size in sizes if all(amount <= size.get(name, 0) for name, amount in asked.items()))
    offered = next(holding, sizes[-1])
    taken = asked or {CPU: max(_PLAIN_CPU, _amounts(context.config.defaults).get(CPU, 0))}
    part = min(max(Fraction(amount, offered.get(name) or amount) for name, amount in taken.items()), Fraction(1))
    return largest(context, pool, {name: int(offered[name] * part) for name in _STEPS})


def _amounts(quantities: Mapping[str, Quantity]) -> dict[str, int]:
    return {name: to_amount(name, quantity) for name, quantity in quantities.items()}


def _rounded(name: str, amount: int) -> int:
    step = next((step for step in _STEPS[name] if amount >= _FEWEST_STEPS * step), 1)
    return amount - amount % step
