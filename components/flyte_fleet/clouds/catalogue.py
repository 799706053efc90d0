"""The machine types of each cloud. The tables, and their sources, are in data/."""

from __future__ import annotations

import csv
import re
from collections.abc import Mapping
from dataclasses import replace
from difflib import SequenceMatcher, get_close_matches
from functools import cache
from pathlib import Path

from flyte_fleet.hardware.cards import CARDS, Card
from flyte_fleet.hardware.machine import Cloud, Machine

_SUGGESTIONS = 3

# The size in a name: the 12 of g5.12xlarge, g2-standard-12 or Standard_NC12s_v3.
_SIZE = {"aws": r"\.(\d{0,4}).*", "gcp": r"-(\d{1,4})", "azure": r"(\d{1,4})"}
_ARM = {
    "aws": r"a1\.|[a-z]+\d+g|p\d+e-gb",
    "gcp": r"[a-z]\da-|a4x-",
    "azure": r"standard_([a-z]+[\d-]+[a-z]*p|.*_gb\d00)",
}
# From the fourth generation on, a series boots only from Hyperdisk.
_HYPERDISK_ONLY = r"[a-z][4-9]|a3-ultragpu-"

# The most vCPUs that an N1 may have with each number of a card. Source: GKE's cluster autoscaler (see data/gcp.csv),
# deprecated_machine_types_gpu_config.go.
_N1_VCPU_LIMITS = {
    "T4": {1: 48, 2: 48, 4: 96},
    "V100": {1: 12, 2: 24, 4: 48, 8: 96},
    "P100": {1: 16, 2: 32, 4: 64},
    "P4": {1: 24, 2: 48, 4: 96},
}
_N1_MIB_PER_VCPU = 6656

# They stay in the catalogue, so that a stack that has one still loads and can remove it.
_RETIRED = {r"Standard_NC\d+r?s_v3": "2025-09-30"}

_CUSTOM = r"(?:(n1|n2d?|n4[ad]?|e2|g2)-)?custom-([1-9][0-9]{0,2})-([1-9][0-9]{2,6})(-ext)?"


def find_machine(cloud: Cloud, name: str) -> Machine | None:
    """In any case. The result has the cloud's own spelling."""
    row = _rows(cloud).get(name.lower())
    if row is not None:
        return _read_machine(cloud, row)
    return _custom_machine(name.lower()) if cloud == "gcp" else None


def machine_names(cloud: Cloud) -> list[str]:
    """By family, smallest first."""
    return [row["name"] for row in _rows(cloud).values()]


def nearest_machines(cloud: Cloud, name: str) -> list[str]:
    """The closest sizes of the same family, then the closest spellings. Empty if nothing is like it."""
    rows = _rows(cloud)
    wanted = name.strip().lower()
    # Every Azure name starts alike, which would make any two look close.
    prefix = "standard_" if cloud == "azure" else ""
    wanted = wanted.removeprefix(prefix)
    known = [key.removeprefix(prefix) for key in rows]
    family, size = _family_and_size(cloud, wanted)

    def distance(other: str) -> tuple[int, float]:
        return abs(_family_and_size(cloud, other)[1] - size), -SequenceMatcher(None, wanted, other).ratio()

    nearest = sorted((other for other in known if _family_and_size(cloud, other)[0] == family), key=distance)
    if len(nearest) < _SUGGESTIONS:
        nearest += get_close_matches(wanted, [other for other in known if other not in nearest], _SUGGESTIONS)
    return [rows[prefix + other]["name"] for other in nearest[:_SUGGESTIONS]]


def guess_machine(cloud: Cloud, name: str, vcpus: int, memory_mib: int, gpus: int, card: Card | None) -> Machine:
    """A type that the catalogue lacks. What the user did not say follows from the cloud's naming rules."""
    lower = name.lower()
    machine = Machine(name, vcpus, memory_mib, gpus, card, "arm64" if re.match(_ARM[cloud], lower) else "amd64")
    if cloud == "aws":
        return replace(machine, max_pods=_usual_max_pods(vcpus))
    if cloud == "gcp":
        return replace(
            machine,
            disk_type="hyperdisk-balanced" if re.match(_HYPERDISK_ONLY, lower) else "pd-balanced",
            attachable={} if gpus else _attachable(lower, vcpus, memory_mib),
        )
    return machine


@cache
def _rows(cloud: Cloud) -> Mapping[str, Mapping[str, str]]:
    with (Path(__file__).parent / "data" / f"{cloud}.csv").open(encoding="utf-8", newline="") as table:
        return {row["name"].lower(): row for row in csv.DictReader(line for line in table if line[0] != "#")}


def _read_machine(cloud: Cloud, row: Mapping[str, str]) -> Machine:
    name, vcpus, memory_mib = row["name"], int(row["vcpus"]), int(row["memory_mib"])
    return Machine(
        name,
        vcpus,
        memory_mib,
        gpus=int(row["gpus"] or 0),
        card=CARDS[row["card"]] if row["card"] else None,
        arch="arm64" if row["arch"] == "arm64" else "amd64",
        attachable=_attachable(name, vcpus, memory_mib) if cloud == "gcp" else {},
        disk_type=row.get("disk_type"),
        max_pods=int(row["max_pods"]) if "max_pods" in row else None,
        scarce=row.get("scarce") == "yes",
        local_ssds=int(row.get("local_ssds") or 0),
        retired=next((day for pattern, day in _RETIRED.items() if re.fullmatch(pattern, name)), None),
    )


def _custom_machine(name: str) -> Machine | None:
    """Checks the rules that all series share. Google has further limits for each."""
    match = re.fullmatch(_CUSTOM, name)
    if match is None:
        return None
    series, vcpus, memory_mib = match[1] or "n1", int(match[2]), int(match[3])
    if memory_mib % 256 or (vcpus % 2 and series != "n4a" and (series, vcpus) != ("n1", 1)):
        return None
    if series == "g2":
        # Only the memory can be chosen, and the vCPUs fix the GPUs.
        standard = find_machine("gcp", f"g2-standard-{vcpus}")
        return standard and replace(standard, name=name, memory_mib=memory_mib)
    return guess_machine("gcp", name.removeprefix("n1-"), vcpus, memory_mib, 0, None)


def _attachable(name: str, vcpus: int, memory_mib: int) -> dict[str, tuple[int, ...]]:
    if not name.startswith(("n1-", "custom-")):
        return {}
    # Extended memory counts as the vCPUs that it would otherwise take.
    size = max(vcpus, memory_mib / _N1_MIB_PER_VCPU)
    return {
        card: counts
        for card, limits in _N1_VCPU_LIMITS.items()
        if (counts := tuple(count for count, limit in limits.items() if size <= limit))
    }


def _usual_max_pods(vcpus: int) -> int:
    """What the network interfaces of most Nitro families allow at this size."""
    return next((pods for most_vcpus, pods in ((2, 29), (8, 58), (48, 234)) if vcpus <= most_vcpus), 737)


def _family_and_size(cloud: Cloud, name: str) -> tuple[str, int]:
    match = re.search(_SIZE[cloud], name)
    if match is None:
        return name, 0
    return name[: match.start()] + name[match.end() :], int(match[1] or 1)
