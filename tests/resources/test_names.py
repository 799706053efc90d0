"""What lives on in users' state. A change that fails here replaces their pools."""

import pulumi
import pytest

from tests.support.mocked import run_mocked
from tests.support.stacks import A100, KINDS, ROLE, stack

NAME_ARGUMENT = {"gke": "name", "eks": "nodeGroupName", "aks": "agentPoolName"}
FROZEN = {
    "gke": ["cpu-hxtnp6", "gpu-gtq4i6", "p80gb-slices-for-the-vision-team-x6dnx2"],
    "eks": ["cpu-qvwsj3", "gpu-kusokp", "p80gb-slices-for-the-vision-team-in-europe-gyhdd4"],
    "aks": ["cpuu3dsul", "gpu657opx", "p80gbsamoaqt"],
}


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
