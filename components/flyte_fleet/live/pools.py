"""Group live nodes into the pools that they belong to in their cloud."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from flyte_fleet import keys
from flyte_fleet.clouds.conventions import Exclusion
from flyte_fleet.clouds.listing import KIND_ANNOTATION, ZONES_ANNOTATION, pool_of
from flyte_fleet.kube.names import ZONE_LABEL
from flyte_fleet.kube.nodes import Node
from flyte_fleet.kube.taints import Taint
from flyte_fleet.live.classification import exclusions, permanent_taints

_LONGEST_NAME = 56  # A pool's name may have 63 characters, and a number may be appended.


@dataclass(frozen=True)
class LivePool:
    name: str
    nodes: Sequence[Node]

    @cached_property
    def labels(self) -> dict[str, str]:
        """Return the labels that every node has."""
        shared = set(self.nodes[0].labels.items())
        for node in self.nodes:
            shared &= node.labels.items()
        return dict(sorted(shared))

    @cached_property
    def taint_counts(self) -> Counter[Taint]:
        return Counter(taint for node in self.nodes for taint in permanent_taints(node))

    @property
    def taints(self) -> list[Taint]:
        """Return the taints that most nodes have. A taint on only a few was probably added to those nodes by hand."""
        return sorted(taint for taint, count in self.taint_counts.items() if 2 * count > len(self.nodes))

    @cached_property
    def exclusions(self) -> list[Exclusion]:
        """Return the reasons why ordinary tasks are not expected on most of the nodes."""
        counts = Counter(reason for node in self.nodes for reason in exclusions(node))
        return [reason for reason in Exclusion if 2 * counts[reason] > len(self.nodes)]

    @property
    def zones(self) -> list[str]:
        named = {node.annotations.get(ZONES_ANNOTATION) or node.labels.get(ZONE_LABEL, "") for node in self.nodes}
        return sorted({zone for text in named for zone in text.split(",") if zone})


def pool_name(node: Node) -> str:
    """Return the name of the node's pool, from the cloud's label or else the fleet's, or "" if it has neither."""
    return pool_of(node) or node.labels.get(keys.POOL, "")


def is_rendered(node: Node) -> bool:
    """Return whether `render` wrote this node to stand for a whole pool."""
    return KIND_ANNOTATION in node.annotations


def group_by_pool(nodes: Iterable[Node]) -> tuple[list[LivePool], list[Node]]:
    """Return the pools in name order, and the nodes that have no pool label."""
    by_name: defaultdict[str, list[Node]] = defaultdict(list)
    for node in nodes:
        by_name[pool_name(node)].append(node)
    unpooled = by_name.pop("", [])
    return [LivePool(name, members) for name, members in sorted(by_name.items())], unpooled


def unique_pool_name(wanted: str, taken: Iterable[str]) -> str:
    """Return a valid pool name that is close to `wanted` and is not taken."""
    name = re.sub(r"[^a-z0-9]+", "-", wanted.lower())[:_LONGEST_NAME].strip("-")
    name = name.replace(keys.DOMAIN, "fleet", 1) if name.startswith(keys.DOMAIN) else name or "pool"
    used = set(taken)
    return next(one for n in range(1, len(used) + 2) if (one := name if n == 1 else f"{name}-{n}") not in used)
