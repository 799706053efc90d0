"""The small stacks, with Karpenter."""

from flyte_fleet.flyte.values import merge_values
from tests.foundation.support import foundation_stack
from tests.support.fleets import KARPENTER as MODES
from tests.support.stacks import stack, without_none

KARPENTER = {"provisioner": "karpenter", "min": None}


def karpenter_stack(kind, **edits):
    """Return a stack whose pools `cpu` and `gpu` are both Karpenter's. None removes a key."""
    return _converted(stack(kind), kind, edits)


def karpenter_foundation(kind, **edits):
    """Return the same with a foundation."""
    return _converted(foundation_stack(kind), kind, edits)


def _converted(config, kind, edits):
    own = {"cluster": {"karpenter": MODES[kind]}, "pools": dict.fromkeys(config["pools"], KARPENTER)}
    return without_none(merge_values(merge_values(config, own), edits))
