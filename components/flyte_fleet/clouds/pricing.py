"""The interface to one cloud's list prices, which are in the folder `prices` beside its pricing.py.

The folder has a table for each region, so that a command reads only one. `_fallback.csv` has the price to borrow for
each machine, and `_services.csv` the monthly rates of all that is not a machine. `~` marks an estimate.
"""

from __future__ import annotations

import csv
from collections.abc import Mapping
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path

from flyte_fleet.clouds.foundation import Database, FoundationSettings
from flyte_fleet.clouds.platform import Platform
from flyte_fleet.clouds.price import HOURS_A_MONTH, UNKNOWN, Price, total
from flyte_fleet.hardware.machine import Machine
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.kube.resources import Amounts

Row = Mapping[str, str]
# A machine type and a number of nodes.
Nodes = tuple[Machine, int]

_APPROXIMATE = "an approximate rate"
ON_DEMAND_FOR_SPOT = "the on-demand price"


class Pricing:
    """One cloud's prices in one region. A machine's price is for an hour, and every other price is for a month."""

    tables: Path
    # The date of the oldest of the machine tables.
    as_of: str
    # The region whose rates are in _services.csv.
    reference_region: str
    # The Pulumi config keys that give the region when the stack file has no `cluster.location`.
    region_config_keys: tuple[str, ...]
    system_disk_gb: int

    def __init__(self, platform: Platform, location: str | None) -> None:
        self.platform = platform
        self.region = self.region_of(location) if location else None

    def region_of(self, location: str) -> str:
        """Return the region of a location, which may be a zone or a display name."""
        return self.platform.region_of(location)

    @cached_property
    def regions(self) -> list[str]:
        """Return the regions that have a table."""
        return sorted(path.stem for path in self.tables.glob("[a-z]*.csv"))

    # Machines.

    def machine(self, machine: Machine, spot: bool = False) -> Price:
        """Return an hour of the machine with its GPUs."""
        return self._listed(machine.name, spot)

    def has_own_price(self, machine: Machine) -> bool:
        """Return whether the region's own table lists the machine."""
        return machine.name.lower() in self._regional

    def node(self, hardware: Hardware) -> Price:
        """Return an hour of one node. The cloud may start any of several machine types, so the dearest counts."""
        prices = [self.machine(machine, hardware.spot) for machine in hardware.machines]
        if not all(price.is_complete for price in prices):
            return UNKNOWN
        dearest = max(prices, key=lambda price: price.known)
        return dearest if len(set(prices)) == 1 else dearest.estimated("the dearest machine type's price")

    def pod(self, hardware: Hardware, requests: Amounts) -> Price | None:
        """Return an hour of a pod that the cloud bills by itself, or None if the pod pays for a share of a node."""
        return None

    def disks(self, machine: Machine, disk_gb: int, spot: bool = False) -> Price:
        """Return a month of the disks of one node that its machine's price leaves out."""
        raise NotImplementedError

    def pool_disks(self, hardware: Hardware) -> Price:
        """Return the same for a node of the pool, with what its keys add."""
        return self.disks(hardware.machine, hardware.disk_gb, hardware.spot)

    # The foundation.

    def foundation(self, settings: FoundationSettings) -> dict[str, Price]:
        """Return a month of each part of a foundation that bills even when no task runs."""
        database = settings.database
        parts = {
            "cluster": self._cluster(settings),
            "system nodes": self._system(settings),
            "database": self._database(database) * (2 if database.high_availability else 1),
            "network": self._network(settings),
        }
        return {name: price.estimated(_APPROXIMATE) for name, price in parts.items()}

    def system_nodes(self, settings: FoundationSettings) -> list[Nodes]:
        """Return the nodes that a foundation runs beside the fleet's."""
        machine = settings.system and self.platform.catalogue.find(settings.system.machine)
        return [(machine, settings.system.nodes)] if machine and settings.system else []

    def _cluster(self, settings: FoundationSettings) -> Price:
        return self._service("cluster")

    def _system(self, settings: FoundationSettings) -> Price:
        if settings.system and not self.platform.catalogue.find(settings.system.machine):
            return UNKNOWN
        return total(
            (self.machine(machine) * HOURS_A_MONTH + self.disks(machine, self.system_disk_gb)) * count
            for machine, count in self.system_nodes(settings)
        )

    def _database(self, database: Database) -> Price:
        """Return a month of one server and its disk."""
        raise NotImplementedError

    def _network(self, settings: FoundationSettings) -> Price:
        raise NotImplementedError

    # The tables.

    @cached_property
    def _regional(self) -> Mapping[str, Row]:
        return _read(self.tables / f"{self.region}.csv") if self.region in self.regions else {}

    def _listed(self, name: str, spot: bool) -> Price:
        """Return a machine type's price in the region, or else the one to borrow."""
        price = _choose(self._regional.get(name.lower()), spot)
        if price.is_complete:
            return price
        row = _read(self.tables / "_fallback.csv").get(name.lower())
        if row is None:
            return UNKNOWN
        price, own_spot = _choose(row, spot), _choose(self._regional.get(name.lower()), spot=True)
        # On demand never costs less than spot, so the region's own spot price is the nearer figure.
        if price.is_complete and own_spot.known > price.known:
            return own_spot.borrowed("this region's spot price")
        return price.borrowed(f"{row['region']}'s price")

    def _service(self, name: str, spot: bool = False) -> Price:
        """Return a rate from the region's table, or else that of the reference region."""
        if name.lower() in self._regional:
            return _choose(self._regional[name.lower()], spot)
        price = _choose(_read(self.tables / "_services.csv").get(name.lower()), spot)
        return price if self.region == self.reference_region else price.borrowed(f"{self.reference_region}'s price")


def pricing_class(platform: Platform) -> type[Pricing]:
    """Return `PRICING` from the cloud's pricing.py, or `PER_POD_PRICING` where the cloud makes a node for each pod."""
    module = import_module(f"flyte_fleet.clouds.{platform.cloud}.pricing")
    found: type[Pricing] = module.PER_POD_PRICING if platform.makes_node_per_pod else module.PRICING
    return found


def pricing_for(platform: Platform, location: str | None) -> Pricing:
    return pricing_class(platform)(platform, location)


@cache
def _read(table: Path) -> Mapping[str, Row]:
    with table.open(encoding="utf-8", newline="") as lines:
        return {row["name"].lower(): row for row in csv.DictReader(line for line in lines if line[0] != "#")}


def _choose(row: Row | None, spot: bool) -> Price:
    """Return a row's price. On demand may stand in for spot, since spot costs no more."""
    if row is None:
        return UNKNOWN
    if spot and row["spot"]:
        return _parse(row["spot"])
    return _parse(row["on_demand"]).estimated(ON_DEMAND_FOR_SPOT) if spot else _parse(row["on_demand"])


def _parse(cell: str) -> Price:
    if not cell:
        return UNKNOWN
    return Price(float(cell.removeprefix("~")), estimates=(_APPROXIMATE,) if cell.startswith("~") else ())
