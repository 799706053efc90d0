"""Azure's list prices."""

from __future__ import annotations

import re
from pathlib import Path

from flyte_fleet.clouds.azure.postgres import tier_of
from flyte_fleet.clouds.foundation import Database, FoundationSettings
from flyte_fleet.clouds.price import UNKNOWN, Price
from flyte_fleet.clouds.pricing import Nodes, Pricing
from flyte_fleet.hardware.machine import Machine

# The foundation's cluster has one such node beside the system pool.
BOOTSTRAP_MACHINE = "Standard_D4s_v5"
# A managed disk bills as the smallest of these sizes that holds it.
_DISK_TIERS_GB = (32, 64, 128, 256, 512, 1024, 2048, 4096)


class AksPricing(Pricing):
    tables = Path(__file__).with_name("prices")
    as_of = "2026-06-18"
    reference_region = "eastus"
    region_config_keys = ("azure-native:location",)
    system_disk_gb = 64

    def disks(self, machine: Machine, disk_gb: int, spot: bool = False) -> Price:
        if machine.ephemeral_gib:
            return Price()
        tier = next((size for size in _DISK_TIERS_GB if size >= disk_gb), None)
        # Where the machine has room for it, AKS chooses an ephemeral disk, which is free.
        return self._service(f"disk/premium-{tier}").estimated("a managed disk's price")

    def system_nodes(self, settings: FoundationSettings) -> list[Nodes]:
        bootstrap = self.platform.catalogue.find(BOOTSTRAP_MACHINE)
        assert bootstrap
        return [(bootstrap, 1), *super().system_nodes(settings)]

    def _database(self, database: Database) -> Price:
        vcpus = re.search(r"[0-9]+", database.size)
        server = self._service(f"database/{database.size}")
        if not server.is_complete:
            server = self._service(f"database/{tier_of(database.size)}") * int(vcpus[0]) if vcpus else UNKNOWN
        return server + self._service("database/disk") * database.disk_gb

    def _network(self, settings: FoundationSettings) -> Price:
        return self._service("load-balancer") + self._service("address") + self._service("dns-zone")


PRICING = AksPricing
