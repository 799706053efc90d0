"""The interface to one cloud's Karpenter provider, and what all providers share."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Literal

from flyte_fleet.clouds.overrides import KeyProblem
from flyte_fleet.documents.document import Json
from flyte_fleet.hardware.machine import Machine
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.kube.resources import Amounts

API_VERSION = "karpenter.sh/v1"
NODE_POOL = "NodePool"
POOL_LABEL = "karpenter.sh/nodepool"
CAPACITY_LABEL = "karpenter.sh/capacity-type"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"

# Until it has seen a node of a machine type, Karpenter takes this share off the advertised memory.
_MEMORY_OVERHEAD = 0.075


@dataclass(frozen=True)
class NodeClassInputs:
    """What a node class is made from. A value is None where the stack does not give it."""

    pool: str
    hardware: Hardware
    cluster_name: str | None
    subnets: Sequence[str] | None
    node_identity: str | None
    node_security_group: str | None
    # The id of a capacity reservation or of a Capacity Block.
    reservation: str | None


class KarpenterRules:
    # The value of `cluster.karpenter`, and the name to use in messages.
    mode: Literal["self-managed", "node-auto-provisioning"]
    title: str
    # A sentence that says how a cluster gets this provider.
    setup: str
    class_api_version: str
    class_kind: str
    # The NodePool's CRD refuses a label whose domain ends with one of these.
    reserved_domains: tuple[str, ...]
    # The NodePools that the cloud creates by itself.
    reserved_names: frozenset[str] = frozenset()
    # The pool keys that this provider cannot serve, each with the reason.
    unsupported_keys: Mapping[str, str] = {}
    # The cluster keys that the node class is made from.
    class_keys: tuple[str, ...] = ()
    # The inputs that a foundation supplies, each with the text that stands for it in a plan. The CRD accepts that text.
    foundation_stand_ins: Mapping[str, str]

    def node_class(self, inputs: NodeClassInputs) -> Json:
        """Return the `spec` of a pool's node class."""
        raise NotImplementedError

    def automatic_labels(self, hardware: Hardware) -> dict[str, str]:
        """Return the labels that the provider adds to a node, besides those of Karpenter itself."""
        return {}

    def expected_allocatable(self, machine: Machine, hardware: Hardware) -> Amounts:
        """Return what Karpenter expects a node to offer before it has seen one. It starts no node for a larger pod."""
        raise NotImplementedError

    def input_problems(self, key: str, value: str) -> Iterator[KeyProblem]:
        """Yield why the node class's CRD refuses this value of a stack-file key. Paths start at that key."""
        return iter(())


def expected_memory_mib(advertised_mib: int) -> int:
    """Return the memory capacity that Karpenter expects of a machine type that it has not seen."""
    return advertised_mib - ceil(advertised_mib * _MEMORY_OVERHEAD)
