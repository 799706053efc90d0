"""Amounts of resources in the scheduler's units: millicores for CPU, and whole units for everything else."""

from __future__ import annotations

from collections.abc import Mapping

from flyte_fleet.kube.quantity import GIB, MIB, Quantity

CPU = "cpu"
MEMORY = "memory"
EPHEMERAL_STORAGE = "ephemeral-storage"
GPU = "nvidia.com/gpu"
PODS = "pods"

Amounts = Mapping[str, int]


def read_amounts(quantities: Mapping[str, object] | None) -> dict[str, int]:
    """Convert quantities to the scheduler's units. Raises ValueError if one is invalid."""
    return {name: to_amount(name, Quantity.parse(text)) for name, text in (quantities or {}).items()}


def to_amount(name: str, quantity: Quantity) -> int:
    return quantity.millis if name == CPU else quantity.units


def write_amounts(amounts: Amounts) -> dict[str, str]:
    return {name: str(to_quantity(name, amount)) for name, amount in amounts.items()}


def describe_amount(name: str, amount: int) -> str:
    """Return the amount rounded for a message, such as `15.5Gi`."""
    if not _is_bytes(name) or amount < MIB:
        return f"{amount / 1000:g}" if name == CPU else str(amount)
    return f"{round(amount / GIB, 1):g}Gi" if amount >= GIB else f"{round(amount / MIB)}Mi"


def is_extended(name: str) -> bool:
    """Return whether this is an extended resource, such as nvidia.com/gpu."""
    return "/" in name and "kubernetes.io/" not in name


def is_huge_pages(name: str) -> bool:
    return name.startswith("hugepages-")


def _is_bytes(name: str) -> bool:
    return name in (MEMORY, EPHEMERAL_STORAGE) or is_huge_pages(name)


def to_quantity(name: str, amount: int) -> Quantity:
    if name == CPU:
        return Quantity(amount * 10**6)
    return Quantity(amount * 10**9, "binary" if _is_bytes(name) else "decimal")
