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
from flyte_fleet.kube.taints import Taint

API_VERSION = "karpenter.sh/v1"
NODE_POOL = "NodePool"
POOL_LABEL = "karpenter.sh/nodepool"
CAPACITY_LABEL = "karpenter.sh/capacity-type"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
MOST_LABELS = 100
# How long a node stays once it is empty. Cluster Autoscaler waits as long, so a workflow's next task finds its images.
EMPTY_MINUTES = 10
# This follows any advice to edit the labels or the taints of a NodePool that the fleet did not create.
BEFORE_AN_EDIT = (
    "First give the NodePool a disruption budget of 0 for `Drifted`, or Karpenter replaces its running nodes and "
    "evicts their tasks. The edit then reaches only new nodes."
)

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
    # What to do before this provider may run beside autoscaled node groups, if anything.
    setup_beside_groups = ""
    class_api_version: str
    class_kind: str
    # The CRDs refuse a label whose domain ends with one of these. The provider's own API group is one too.
    reserved_domains: tuple[str, ...] = ()
    reserved_keys: frozenset[str] = frozenset()
    # The NodePools that the cloud creates by itself.
    reserved_names: frozenset[str] = frozenset()
    # The pool keys that this provider cannot serve, each with the reason.
    unsupported_keys: Mapping[str, str] = {}
    # The cluster keys that the node class is made from.
    class_keys: tuple[str, ...] = ()
    # The inputs that a foundation supplies, each with the text that stands for it in a plan. The CRD accepts that text.
    foundation_stand_ins: Mapping[str, str]
    # What a foundation's network plugin needs a NodePool to declare. The plugin lifts these taints from each new node.
    foundation_labels: Mapping[str, str] = {}
    foundation_startup_taints: tuple[Taint, ...] = ()

    @property
    def class_group(self) -> str:
        return self.class_api_version.partition("/")[0]

    def owns(self, key: str) -> bool:
        """Return whether the key of a label or a taint is in one of Karpenter's own domains."""
        return key.partition("/")[0].endswith(("karpenter.sh", self.class_group))

    def reserves(self, key: str) -> bool:
        """Return whether a NodePool may not set a label with this key."""
        return self.owns(key) or self.refuses_in_pods(key)

    def refuses_in_pods(self, key: str) -> bool:
        """Return whether Karpenter can start no node for a pod whose affinity has this key of the cloud's.

        It copies the pod's rules into the NodeClaim, whose CRD refuses the key.
        """
        return key in self.reserved_keys or key.partition("/")[0].endswith(self.reserved_domains)

    def node_class(self, inputs: NodeClassInputs) -> Json:
        """Return the `spec` of a pool's node class."""
        raise NotImplementedError

    def needs_cloud(self, hardware: Hardware) -> bool:
        """Return whether an update has to create or look up anything in the cloud for such a pool."""
        return False

    def automatic_labels(self, hardware: Hardware) -> dict[str, str]:
        """Return the labels that the provider adds to a node, besides those of Karpenter itself."""
        return {}

    def expected_allocatable(self, machine: Machine, hardware: Hardware) -> Amounts:
        """Return what Karpenter expects a node to offer before it has seen one. It starts no node for a larger pod."""
        raise NotImplementedError

    def hardware_problems(self, hardware: Hardware) -> Iterator[KeyProblem]:
        """Yield why the provider cannot start these machines. Paths start at the pool."""
        return iter(())

    def id_problem(self, key: str, ids: Sequence[str]) -> tuple[str, str] | None:
        """Return a message and a fix if the node class's CRD refuses these values of a pool's key."""
        raise NotImplementedError


def is_karpenters(manifest: Json) -> bool:
    """Return whether the object's kind comes from one of Karpenter's CRDs."""
    return str(manifest["apiVersion"]).startswith("karpenter.")


def expected_memory_mib(advertised_mib: int) -> int:
    """Return the memory capacity that Karpenter expects of a machine type that it has not seen."""
    return advertised_mib - ceil(advertised_mib * _MEMORY_OVERHEAD)
