"""Each NodePool and node class passes its real CRD, CEL rules included, on a real API server."""

from contextlib import suppress
from copy import deepcopy

import pytest

from flyte_fleet.assessment import assess
from flyte_fleet.clouds.karpenter import NODE_POOL, is_karpenters
from flyte_fleet.clouds.kinds import PLATFORMS
from flyte_fleet.commands.rehearse.api import Refused
from flyte_fleet.documents.document import dig
from flyte_fleet.findings import FleetError
from flyte_fleet.spec.fields import mask_deferred
from flyte_fleet.spec.stack import load_stack
from tests.foundation.support import provider_config
from tests.support.efa import B300
from tests.support.engine import REPOSITORY, Project
from tests.support.fleets import MACHINES, ZONES, assessed, karpenter_fleet, mixed_fleet
from tests.support.karpenter_stacks import karpenter_foundation

AZURE_SUBNET = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Network/virtualNetworks/n/subnets/nodes"
SHARED_KEYS = [
    {},
    {"spot": True},
    {"opt_in": True, "protect": True},
    {"draining": True},
    {"max": 0},
    {"max": 1000},
    {"disk_gb": 2000},
    {"fast_pull": True},
    {"labels": {f"example.com/label-{number}": "" for number in range(90)}},
    {"labels": {"team": "vision", "example.com/Cost_Centre.id": "a-1"}},
    {"taints": ["dedicated=ml:NoExecute", "bare:NoSchedule", "example.com/slow=yes:PreferNoSchedule"]},
]
TRAINING = {"machine": "p5.48xlarge", "zones": ZONES["eks"][:1], "fabric": True}
OWN_KEYS = {
    "eks": [
        {"machine": ["g6.2xlarge", "g6.12xlarge"], "zones": ZONES["eks"]},
        {"subnets": [f"subnet-{number}" for number in range(30)]},
        {"node_identity": "arn:aws:iam::123456789012:role/a/path/nodes"},
        {"reservation": "cr-0123456789abcdef0"},
        {"local_ssd": True, "fast_pull": True},
        TRAINING,
        TRAINING | B300,
        TRAINING | {"capacity_block": "cr-0123456789abcdef0", "local_ssd": True, "fast_pull": True},
    ],
    "aks": [
        {"machine": ["Standard_NC8as_T4_v3", "Standard_NC64as_T4_v3"], "zones": ZONES["aks"]},
        {"subnets": [AZURE_SUBNET]},
    ],
}
# Values at and past the limits of the CRDs. `check` may refuse one, and must not let through one that a CRD refuses.
EDGES = [
    *({"disk_gb": size} for size in (1, 29, 30, 2048, 2049, 4095, 16384, 65536, 99999)),
    *({"max": most} for most in (1, 5000, 10**6)),
    *({"subnets": [subnet]} for subnet in ("subnet-A", "nodes", "", AZURE_SUBNET.upper(), f"{AZURE_SUBNET}/more")),
    {"subnets": [AZURE_SUBNET.replace("/g/", "/a group/")]},
    {"subnets": [AZURE_SUBNET.replace("/g/", "/gruppe-ü/")]},
    {"subnets": [AZURE_SUBNET.replace("/g/", "/group./")]},
    {"subnets": [f"subnet-{number}" for number in range(31)]},
    *({"reservation": name} for name in ("held", "cr-", "cr-ABC")),
    *({"node_identity": name} for name in ("nodes", "arn:aws:iam::123456789012:role/")),
    {"labels": {f"label-{number}": "x" for number in range(91)}},
    *(
        {key: value}
        for name in (
            "karpenter.sh/x",
            "karpenter.sh/capacity-type",
            "x.karpenter.sh/x",
            "karpenter.k8s.aws/x",
            "karpenter.azure.com/x",
            "kubernetes.azure.com/x",
            "kubernetes.io/hostname",
            "kubernetes.io/x",
            "x.k8s.io/x",
            "node.kubernetes.io/x",
            "node-role.kubernetes.io/x",
            "eks.amazonaws.com/x",
            "agentpool",
            "accelerator",
            "storagetier",
            "Upper_Case.x",
            f"{'d' * 60}.example.com/{'n' * 63}",
        )
        for key, value in (("labels", {name: "x"}), ("taints", [f"{name}=x:NoSchedule"]))
    ),
]


def objects_of(plan):
    """Return the objects as `render` writes them."""
    return [each for each in mask_deferred(plan.deferred_manifests, names_supplied=True) if is_karpenters(each)]


def one_pool(kind, keys):
    return assessed(karpenter_fleet(kind, pools={"pool": {"machine": MACHINES[kind][1], "max": 2} | keys})).plan


def objects_of_valid_pools(kind, pools):
    objects = []
    for keys in pools:
        with suppress(FleetError):
            objects += objects_of(one_pool(kind, keys))
    assert len(objects) > 20
    return objects


def assert_accepted(cluster, objects):
    """An object whose name is taken is an edit of the earlier one, so the rules for edits are checked too."""
    assert objects
    for manifest in objects:
        assert_kept(manifest["spec"], cluster.apply(manifest)["spec"])


def assert_kept(sent, stored):
    if isinstance(sent, dict):
        for key, value in sent.items():
            assert_kept(value, stored[key])
    elif isinstance(sent, list):
        for pair in zip(sent, stored, strict=True):
            assert_kept(*pair)
    else:
        assert sent == stored


def test_each_key_and_the_edit_from_any_key_to_any_other(kind, cluster):
    variants = [objects_of(one_pool(kind, keys)) for keys in (*SHARED_KEYS, *OWN_KEYS[kind])]
    for position, before in enumerate(variants):
        for after in variants[position:]:
            assert_accepted(cluster, [*before, *after])


@pytest.mark.parametrize("seed", range(25))
def test_random_fleets(kind, cluster, seed):
    assert_accepted(cluster, objects_of(assessed(mixed_fleet(seed, kind, major=1 + seed % 2, pools=10)).plan))


def test_each_machine_with_gpus_and_each_fabric(kind, cluster):
    catalogue = PLATFORMS[kind].catalogue
    pools = [{"machine": name, "zones": ZONES[kind][:1]} for name in catalogue.names() if catalogue.find(name).gpus]
    with_fabric = [pool | {"fabric": True} for pool in pools]
    assert_accepted(cluster, objects_of_valid_pools(kind, pools + with_fabric))


def test_check_lets_nothing_through_that_a_crd_refuses(kind, cluster):
    assert_accepted(cluster, objects_of_valid_pools(kind, EDGES))


def test_what_render_writes(kind, cluster):
    guessed = karpenter_fleet(kind, cluster={"subnets": None, "node_identity": None}, deploy="none")
    plans = [assessed(stack).plan for stack in (guessed, karpenter_foundation(kind))]
    shipped = (assess(load_stack(path)).plan for path in sorted((REPOSITORY / "stacks").glob("Pulumi.*.yaml")))
    plans += [plan for plan in shipped if plan.karpenter_pools and plan.declaration.platform is PLATFORMS[kind]]
    for plan in plans:
        assert_accepted(cluster, objects_of(plan))


def test_what_pulumi_applies_on_a_foundation(kind, cluster, tmp_path):
    project = Project(tmp_path, karpenter_foundation(kind) | provider_config(kind))
    project.up()
    assert_accepted(cluster, [each["inputs"] for each in project.resources() if ":karpenter." in each["type"]])


@pytest.mark.parametrize(
    ("path", "value", "reason"),
    [
        (("spec", "weight"), 101, "less than or equal to 100"),
        (("spec", "misspelt"), 1, "field not declared in schema"),
        (("spec", "template", "metadata", "labels", "karpenter.sh/x"), "x", 'domain "karpenter.sh" is restricted'),
    ],
)
def test_the_server_does_refuse_a_wrong_node_pool(kind, cluster, path, value, reason):
    (node_pool,) = (deepcopy(each) for each in objects_of(one_pool(kind, {})) if each["kind"] == NODE_POOL)
    dig(node_pool, *path[:-1])[path[-1]] = value
    with pytest.raises(Refused, match=reason):
        cluster.apply(node_pool)
