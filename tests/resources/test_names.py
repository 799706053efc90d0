"""What lives on in users' state. A change that fails here replaces their pools."""

import pulumi
import pytest

from tests.support.fleets import assessed
from tests.support.mocked import run_mocked
from tests.support.stacks import A100, KINDS, ROLE, stack

NAME_ARGUMENT = {"gke": "name", "eks": "nodeGroupName", "aks": "agentPoolName"}
FROZEN = {
    "gke": ["cpu-hxtnp6", "gpu-gtq4i6", "p80gb-slices-for-the-vision-team-x6dnx2"],
    "eks": ["cpu-qvwsj3", "gpu-kusokp", "p80gb-slices-for-the-vision-team-in-europe-gyhdd4"],
    "aks": ["cpuu3dsul", "gpu657opx", "p80gbsamoaqt"],
}
FROZEN_CHOICES = [
    ("xk4mo2", "pd-balanced", "DEFAULT"),
    ("uxee2p", "pd-balanced", "DEFAULT"),
    ("qzwxme", "pd-balanced", "DEFAULT"),
    ("ar5ght", "hyperdisk-balanced", "LATEST"),
    ("6ujzoi", "hyperdisk-balanced", "LATEST"),
    ("hhgkqr", "pd-balanced", "DEFAULT"),
    ("hntbj6", "hyperdisk-balanced", "LATEST"),
]


def names(kind, args):
    return {name: pool.raw_inputs[NAME_ARGUMENT[kind]] for name, pool in run_mocked(args).pools.items()}


def with_every_key(kind):
    pool = {"machine": A100[kind], "max": 1, "partition": "2g.10gb", "reservation": "held", "taints": ["a:NoExecute"]}
    return stack(kind, pools={"80gb-slices-for-the-vision-team-in-europe": pool, "gpu": {"spot": True}})


@pytest.mark.parametrize("kind", KINDS)
def test_names_are_frozen(kind):
    assert sorted(names(kind, with_every_key(kind)).values()) == FROZEN[kind]


def test_the_name_is_the_same_however_a_value_arrives():
    def with_outputs():
        subnets = [pulumi.Output.secret("subnet-b"), "subnet-a"]
        cluster = {"name": pulumi.Output.from_input("ml"), "node_identity": pulumi.Output.from_input(ROLE)}
        whole = pulumi.Output.from_input(["subnet-b", "subnet-a"])
        return stack("eks", cluster=cluster | {"subnets": subnets}, pools={"gpu": {"subnets": whole}})

    assert names("eks", with_outputs) == names("eks", stack("eks"))


@pytest.mark.parametrize("kind", KINDS)
def test_a_pool_depends_on_no_other_and_not_on_flyte(kind):
    other = stack(kind, pools={"big": {"machine": A100[kind], "max": 1}}, flyte={"version": "2.0.42"})
    other["pools"] = dict(reversed(other["pools"].items()))

    before, after = run_mocked(stack(kind)).pools, run_mocked(other).pools

    assert [after[name].inputs for name in before] == [pool.inputs for pool in before.values()]


def test_what_the_package_chooses_for_a_pool_is_frozen():
    """A card's id is in the hash. A driver or a disk type is not, so another would fail under the same name."""
    machines = "g2-standard-8 a2-ultragpu-1g a3-highgpu-8g a3-megagpu-8g a3-ultragpu-8g a4-highgpu-8g g4-standard-48"
    pools = {"gpu": None} | {machine: {"machine": machine, "max": 1} for machine in machines.split()}
    chosen = [
        (
            pool.inputs["name"][-6:],
            pool.inputs["nodeConfig"]["diskType"],
            pool.inputs["nodeConfig"]["guestAccelerators"][0]["gpuDriverInstallationConfig"]["gpuDriverVersion"],
        )
        for name, pool in sorted(run_mocked(stack("gke", pools=pools)).pools.items())
        if name != "cpu"
    ]
    assert chosen == FROZEN_CHOICES


@pytest.mark.parametrize("kind", KINDS)
def test_the_planned_nodes_carry_the_name_that_the_cloud_gets(kind):
    plan = assessed(with_every_key(kind)).plan
    label = plan.declaration.platform.pool_label
    assert {pool.name: pool.nodes[0].labels[label] for pool in plan.pools} == names(kind, with_every_key(kind))
