"""What a planned fleet costs: each pool's node-hour, and a month with every pool at its `min` and at its `max`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from flyte_fleet.clouds.price import HOURS_A_MONTH, UNKNOWN, Price, total
from flyte_fleet.clouds.pricing import Pricing, pricing_class, pricing_for
from flyte_fleet.documents.document import Json
from flyte_fleet.plan.planned import Plan, PlannedPool
from flyte_fleet.spec.declaration import Declaration

Figure = Literal["idle", "peak"]
FIGURES: tuple[Figure, ...] = ("idle", "peak")


@dataclass(frozen=True)
class PoolCost:
    pool: PlannedPool
    # An hour of one node without its disks, and a month of those.
    node_hour: Price
    disks_month: Price

    @property
    def gpu_hour(self) -> Price | None:
        """Return the node's price for each whole card, however it is divided, or None if the pool has no GPUs."""
        gpus = self.pool.hardware.gpus
        return self.node_hour * (1 / gpus) if gpus else None

    @property
    def machine_month(self) -> Price:
        return self.node_hour * HOURS_A_MONTH

    @property
    def node_month(self) -> Price:
        return self.machine_month + self.disks_month if self.node_hour.is_complete else UNKNOWN

    def nodes(self, figure: Figure) -> int | None:
        """Return how many nodes the figure counts, or None if nothing limits them."""
        spec, traits = self.pool.spec, self.pool.traits
        if figure == "idle":
            return spec.min
        # A draining pool is on its way out, so the peak counts only the pool that takes over from it.
        if traits.closed:
            return 0
        return spec.max if traits.has_own_nodes else None

    @property
    def most_nodes(self) -> int | None:
        """Return the most nodes that the pool may have, or None without a limit. A draining pool keeps its `min`."""
        peak = self.nodes("peak")
        return None if peak is None else max(peak, self.pool.spec.min)

    @property
    def reserved_month(self) -> Price:
        """Return what a reservation adds to the idle month if it holds the pool's `max`. Its size is not known."""
        spec = self.pool.spec
        return self.machine_month * max((spec.max or 0) - spec.min, 0) if spec.reservation else Price()

    def month(self, figure: Figure) -> Price:
        nodes = self.nodes(figure)
        return self.month("idle") + UNKNOWN if nodes is None else self.node_month * nodes


@dataclass(frozen=True)
class FleetCost:
    declaration: Declaration
    pricing: Pricing
    pools: Mapping[str, PoolCost]
    # A month of each part of the foundation. It is empty if the stack has none.
    foundation: Mapping[str, Price]

    @property
    def fixed(self) -> Price:
        return total(self.foundation.values())

    def month(self, figure: Figure) -> Price:
        return self.fixed + total(pool.month(figure) for pool in self.pools.values())

    def in_region(self, region: str | None) -> FleetCost:
        """Return the same fleet at the prices of another region of its cloud."""
        pools = [cost.pool for cost in self.pools.values()]
        return _priced(self.declaration, pools, pricing_for(self.declaration.platform, region))

    def data(self) -> Json:
        """Return `cost` as it is in the JSON form of `check` and `diff`."""
        return {
            "as_of": self.pricing.as_of,
            **{figure: rounded(self.month(figure), 2) for figure in FIGURES},
            "pools": {
                name: {"per_hour": rounded(pool.node_hour, 6), "estimated": bool(pool.node_hour.estimates)}
                for name, pool in self.pools.items()
            },
        }


def rounded(price: Price, digits: int) -> float | None:
    return None if price.dollars is None else round(price.dollars, digits)


def fleet_cost(plan: Plan, config: Mapping[str, object]) -> FleetCost:
    """Return what the plan costs. `config` has the stack's keys for Pulumi's providers, which may name the region."""
    return _priced(plan.declaration, plan.pools, _pricing(plan.declaration, config))


def _priced(declaration: Declaration, planned: Iterable[PlannedPool], pricing: Pricing) -> FleetCost:
    pools = {pool.name: _pool_cost(pool, pricing) for pool in planned}
    foundation = pricing.foundation(declaration.foundation) if declaration.foundation else {}
    return FleetCost(declaration, pricing, pools, foundation)


def _pricing(declaration: Declaration, config: Mapping[str, object]) -> Pricing:
    platform, cluster = declaration.platform, declaration.spec.cluster
    prices = pricing_class(platform)
    zones = [zone for hardware in declaration.hardware.values() for zone in hardware.zones]
    places = [
        cluster.location,
        *(zones if platform.zone_names_start_with_region else ()),
        *map(config.get, prices.region_config_keys),
    ]
    return prices(platform, next((place for place in places if place and isinstance(place, str)), None))


def _pool_cost(pool: PlannedPool, pricing: Pricing) -> PoolCost:
    hardware, stated = pool.hardware, pool.spec.price_per_hour
    node_hour = pricing.node(hardware) if stated is None else Price(stated)
    return PoolCost(pool, node_hour, pricing.pool_disks(hardware))
