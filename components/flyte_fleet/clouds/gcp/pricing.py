"""Google Cloud's list prices, on GKE and on Autopilot."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from flyte_fleet.clouds.allocatable import LOCAL_SSD_GIB
from flyte_fleet.clouds.foundation import Database, FoundationSettings
from flyte_fleet.clouds.gcp.autopilot import GENERAL_PURPOSE
from flyte_fleet.clouds.gcp.system_pool import DISK_GB
from flyte_fleet.clouds.price import HOURS_A_MONTH, UNKNOWN, Price, cheapest
from flyte_fleet.clouds.pricing import Pricing
from flyte_fleet.hardware.machine import Machine
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.kube.quantity import GIB, MIB
from flyte_fleet.kube.resources import CPU, GPU, MEMORY, Amounts

_CUSTOM = r"(?:([a-z0-9]+)-)?custom-[0-9]+-[0-9]+"
# A custom machine's CPUs and memory cost this much more than a predefined one's.
_CUSTOM_PREMIUM = 1.05
# Cloud SQL's Enterprise Plus edition has 8 GiB for each CPU, and costs about this much more. This is model-supplied.
_ENTERPRISE_PLUS_PREMIUM = 1.3
# Cloud NAT bills for each node, up to this many.
_MOST_NAT_NODES = 32
# Autopilot gives this to a container that requests nothing, as Flyte's server does.
_DEFAULT_REQUESTS = {CPU: 500, MEMORY: 2 * GIB}
_USUAL_GPU_MACHINE = r"[ag][0-9]-(?!edgegpu)[a-z]+-[0-9]+g?"
_WITHOUT_PREMIUM = "without Autopilot's premium"


def _as_bought(price: Price, hardware: Hardware) -> Price:
    """Return the price, as an estimate if the pool has flex-start, whose own prices are not in the tables."""
    return price.estimated("the on-demand price (flex-start is up to 53% less)") if hardware.flex_start else price


class GkePricing(Pricing):
    tables = Path(__file__).with_name("prices")
    as_of = "2026-07-30"
    reference_region = "us-central1"
    region_config_keys = ("gcp:region", "gcp:zone")
    system_disk_gb = DISK_GB

    def machine(self, machine: Machine, spot: bool = False) -> Price:
        custom = re.fullmatch(_CUSTOM, machine.name)
        price = self._custom(custom[1] or "n1", machine, spot) if custom else super().machine(machine, spot)
        # An N1's GPUs are billed apart from the machine. Every other series' price includes them.
        if machine.card and machine.name.startswith(("n1-", "custom-")):
            price += self._service(f"gpu/{machine.card.id}", spot) * machine.gpus
        return price if price.is_complete else UNKNOWN

    def node(self, hardware: Hardware) -> Price:
        return _as_bought(super().node(hardware), hardware)

    def disks(self, machine: Machine, disk_gb: int, spot: bool = False) -> Price:
        listed = self.platform.catalogue.find(machine.name)
        added_ssds = max(machine.local_ssds - (listed.local_ssds if listed else 0), 0)
        boot = self._service(f"disk/{machine.disk_type or 'pd-balanced'}") * disk_gb
        return boot + self._service("disk/local-ssd", spot) * (added_ssds * LOCAL_SSD_GIB)

    def _custom(self, series: str, machine: Machine, spot: bool) -> Price:
        """Return a custom machine's price, from those of its series' machines with less and with more memory."""
        reason = "derived from predefined machines"
        if series == "g2":
            return self._listed(f"g2-standard-{machine.vcpus}", spot).estimated(reason)
        small, large = (self.platform.catalogue.find(f"{series}-{shape}-8") for shape in ("standard", "highmem"))
        if small is None or large is None:
            return UNKNOWN
        low, high = self._listed(small.name, spot), self._listed(large.name, spot)
        per_mib = (high.known - low.known) / (large.memory_mib - small.memory_mib)
        per_vcpu = (low.known - per_mib * small.memory_mib) / small.vcpus
        dollars = (per_vcpu * machine.vcpus + per_mib * machine.memory_mib) * _CUSTOM_PREMIUM
        return replace(low + high, known=dollars).estimated(reason)

    def _database(self, database: Database) -> Price:
        def server(vcpus: int, gib: float) -> Price:
            return self._service("database/vcpu") * vcpus + self._service("database/gib") * gib

        if custom := re.fullmatch(r"db-custom-([0-9]+)-([0-9]+)", database.size):
            price = server(int(custom[1]), int(custom[2]) / 1024)
        elif plus := re.fullmatch(r"db-perf-optimized-N-([0-9]+)", database.size):
            price = server(int(plus[1]), 8 * int(plus[1])) * _ENTERPRISE_PLUS_PREMIUM
        else:
            price = self._service(f"database/{database.size}")
        return price + self._service("database/disk") * database.disk_gb

    def _network(self, settings: FoundationSettings) -> Price:
        nodes = settings.system.nodes if settings.system else 1
        return self._service("nat/node") * min(nodes, _MOST_NAT_NODES) + self._service("address")


class PerPodPricing(GkePricing):
    """Autopilot bills a general-purpose pod by its requests, and a pod with a GPU for the node that it makes for it."""

    def node(self, hardware: Hardware) -> Price:
        if hardware.machine.name == GENERAL_PURPOSE.name:
            return UNKNOWN
        if hardware.card is None:
            return super().node(hardware).estimated(_WITHOUT_PREMIUM)
        return self._smallest_node(hardware, {}).estimated(f"its smallest node, {_WITHOUT_PREMIUM}")

    def pod(self, hardware: Hardware, requests: Amounts) -> Price | None:
        if hardware.machine.name == GENERAL_PURPOSE.name:
            return self._by_requests(requests, hardware.spot) * (1 / HOURS_A_MONTH)
        # Several tasks share a card that is partitioned or time-sliced.
        if hardware.card is None or hardware.shares_per_card > 1:
            return None
        return self._smallest_node(hardware, requests).estimated(_WITHOUT_PREMIUM)

    def _system(self, settings: FoundationSettings) -> Price:
        return self._by_requests({}, spot=False)

    def _by_requests(self, requests: Amounts, spot: bool) -> Price:
        cpu, memory = (requests.get(name) or _DEFAULT_REQUESTS[name] for name in (CPU, MEMORY))
        price = self._service("pod/vcpu", spot) * (cpu / 1000) + self._service("pod/gib", spot) * (memory / GIB)
        return price.estimated("Autopilot may round the requests up")

    def _smallest_node(self, hardware: Hardware, requests: Amounts) -> Price:
        """Return the price of the cheapest machine with the pool's card that holds the requests."""
        counts = {machine.gpus for machine in hardware.machines if machine.gpus >= requests.get(GPU, 0)}
        card, on_n1 = hardware.card, hardware.machine.name.startswith("n1-")
        names = [
            name
            for name in self.platform.catalogue.names()
            if (name.startswith("n1-standard") if on_n1 else re.fullmatch(_USUAL_GPU_MACHINE, name))
        ]
        machines = [
            replace(machine, card=card, gpus=count)
            for machine in filter(None, map(self.platform.catalogue.find, names))
            for count in counts
            if card and ((card, count) == (machine.card, machine.gpus) or count in machine.attachable.get(card.id, ()))
            if machine.vcpus * 1000 > requests.get(CPU, 0) and machine.memory_mib * MIB > requests.get(MEMORY, 0)
        ]
        return _as_bought(cheapest(self.machine(machine, hardware.spot) for machine in machines), hardware)


PRICING = GkePricing
PER_POD_PRICING = PerPodPricing
