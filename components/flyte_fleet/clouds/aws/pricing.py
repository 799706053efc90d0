"""AWS's list prices."""

from __future__ import annotations

import re
from pathlib import Path

from flyte_fleet.clouds.aws.node_config import disk_throughput
from flyte_fleet.clouds.foundation import Database, FoundationSettings
from flyte_fleet.clouds.price import HOURS_A_MONTH, Price
from flyte_fleet.clouds.pricing import Pricing
from flyte_fleet.hardware.machine import Machine
from flyte_fleet.hardware.pool import Hardware

# The foundation creates an older version with extended support.
OLDEST_STANDARD_MINOR = 35
# This is db.t4g.small's price over t4g.small's. It stands for every size, since no table of RDS's prices is at hand.
_RDS_OVER_EC2 = 1.93
# A gp3 disk comes with this many MiB/s, and each further one costs about half as much as a gigabyte.
_INCLUDED_THROUGHPUT = 125
_THROUGHPUT_OVER_SIZE = 0.5


class EksPricing(Pricing):
    tables = Path(__file__).with_name("prices")
    as_of = "2026-08-06"
    reference_region = "us-east-1"
    region_config_keys = ("aws:region",)
    system_disk_gb = 50

    def region_of(self, location: str) -> str:
        # A zone, or a Local Zone, starts with its region's name.
        region = re.match(r"[a-z]+(-[a-z]+)+-[0-9]+", location.lower())
        return region[0] if region else super().region_of(location)

    def node(self, hardware: Hardware) -> Price:
        # A block has a price of its own, which is set when it is bought.
        price = super().node(hardware)
        return price.estimated("the on-demand price, not the block's") if hardware.capacity_block else price

    def pool_disks(self, hardware: Hardware) -> Price:
        disks, throughput = super().pool_disks(hardware), disk_throughput(hardware)
        if throughput is None:
            return disks
        extra = self._service("disk/gp3") * ((throughput - _INCLUDED_THROUGHPUT) * _THROUGHPUT_OVER_SIZE)
        return disks + extra.estimated("an approximate rate")

    def disks(self, machine: Machine, disk_gb: int, spot: bool = False) -> Price:
        return self._service("disk/gp3") * disk_gb

    def _cluster(self, settings: FoundationSettings) -> Price:
        return self._service("cluster" if settings.kubernetes_minor >= OLDEST_STANDARD_MINOR else "cluster/extended")

    def _database(self, database: Database) -> Price:
        server = self._listed(database.size.removeprefix("db."), spot=False) * (_RDS_OVER_EC2 * HOURS_A_MONTH)
        return server + self._service("database/disk") * database.disk_gb

    def _network(self, settings: FoundationSettings) -> Price:
        return self._service("nat") + self._service("address")


PRICING = EksPricing
