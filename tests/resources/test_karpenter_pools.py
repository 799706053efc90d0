"""How a fleet applies and checks NodePools and node classes, on Pulumi's mocks."""

import pulumi
import pytest

from flyte_fleet import FleetError
from flyte_fleet.resources import deployment
from tests.foundation.test_aws import needs
from tests.support import karpenter_rules
from tests.support.fake_cloud import EKS_POOL, KARPENTER_TYPES, NODE_CLASSES, NODE_POOL, RELEASE
from tests.support.karpenter_stacks import MODES, karpenter_stack
from tests.support.mocked import Mocked, World, run_mocked
from tests.support.stacks import ROLE

EC2_CLASS = NODE_CLASSES[0]
POD_TEMPLATE = "kubernetes:core/v1:PodTemplate"


def objects(record):
    return {(each.type, each.name): each for each in record.resources if each.type in KARPENTER_TYPES}


def stopped(stack, world):
    """Return the findings of an update that has to fail before it changes Flyte."""
    record = Mocked()
    with pytest.raises(FleetError) as raised:
        run_mocked(stack, record=record, world=world)
    assert not record.of_type(RELEASE) + record.of_type(POD_TEMPLATE)
    return raised.value.findings, record


@pytest.fixture
def report(monkeypatch):
    """Return a function that sets what the cluster reports of the pool `cpu`: its class, and its NodePool."""

    def set_facts(of_class, of_pool):
        usual = karpenter_rules.live

        def live(record):
            facts = of_pool if record["type"] == NODE_POOL else of_class
            return usual(record | (facts if record["inputs"]["metadata"]["name"] == "cpu" else {}))

        monkeypatch.setattr(karpenter_rules, "live", live)
        return World(health={"fleet/cpu": "well", "fleet/gpu": "well"})

    return set_facts


@pytest.mark.parametrize(("kind", "node_class"), list(zip(MODES, NODE_CLASSES, strict=True)))
def test_a_class_comes_before_its_pool_and_both_before_flyte(kind, node_class):
    record = run_mocked(karpenter_stack(kind, pools={"gpu": {"protect": True}}))
    made = objects(record)
    assert made.keys() == {(type_, f"fleet/{pool}") for type_ in (node_class, NODE_POOL) for pool in ("cpu", "gpu")}
    for (type_, name), each in made.items():
        assert each.request.protect == (name == "fleet/gpu")
        assert each.inputs["metadata"]["annotations"]["pulumi.com/waitFor"] == "condition=Ready"
        assert "status" not in each.inputs
        assert type_ != NODE_POOL or (node_class, name) in needs(each)
    (namespace,) = (each for each in record.resources if each.name == "fleet-flyte")
    assert {(NODE_POOL, "fleet/cpu"), (NODE_POOL, "fleet/gpu")} <= needs(namespace)
    assert list(record.fleet.pools) == ["cpu", "gpu"]


def test_outputs_and_secrets_reach_the_class():
    def args():
        subnets = pulumi.Output.from_input(["subnet-2", "subnet-1"])
        return karpenter_stack("eks", cluster={"subnets": subnets, "node_identity": pulumi.Output.secret(ROLE)})

    made = objects(run_mocked(args))[EC2_CLASS, "fleet/cpu"]
    assert made.inputs["spec"]["role"] == "nodes"
    assert sorted(term["id"] for term in made.inputs["spec"]["subnetSelectorTerms"]) == ["subnet-1", "subnet-2"]
    assert made.raw_inputs["spec"] != made.inputs["spec"]


def test_karpenter_s_pools_alone_need_no_cloud_sdk(monkeypatch):
    monkeypatch.setattr(deployment, "load_cloud", lambda plan: pytest.fail("the SDK was loaded"))
    assert objects(run_mocked(karpenter_stack("eks", cluster={"context": "ml"})))


def test_an_update_stops_if_no_subnet_is_in_the_pools_zone():
    assert objects(run_mocked(karpenter_stack("eks", pools={"gpu": {"zones": ["us-east-1b"]}})))
    with pytest.raises(FleetError, match="no subnet of the pool gpu is in us-east-1c"):
        run_mocked(karpenter_stack("eks", pools={"gpu": {"zones": ["us-east-1c"]}}))


def test_protect_does_not_block_an_edit_that_needs_another_placement_group():
    pool = {"machine": "p5.48xlarge", "zones": ["us-east-1a"], "fabric": True, "protect": True}
    record = run_mocked(karpenter_stack("eks", pools={"train": pool | {"provisioner": "karpenter", "max": 2}}))
    protected = {each.type for each in record.resources if each.request.protect}
    assert record.of_type("aws:ec2/placementGroup:PlacementGroup")
    assert protected == {NODE_POOL, EC2_CLASS}


def test_a_fleet_may_have_both_kinds_of_pool():
    record = run_mocked(karpenter_stack("eks", pools={"gpu": {"provisioner": None}}))
    assert [each.name for each in record.of_type(NODE_POOL) + record.of_type(EKS_POOL)] == ["fleet/cpu", "fleet-gpu"]
    assert list(record.fleet.pools) == ["cpu", "gpu"]


@pytest.mark.parametrize(
    ("of_class", "of_pool", "words"),
    [
        ({"health": "failed"}, {"health": "short"}, "EC2NodeClass cpu is not ready: SubnetsReady is False (no Subnets"),
        ({"health": "pending"}, {}, "may not be running"),
        ({"health": "stale"}, {}, "EC2NodeClass cpu is not ready: Karpenter has not reported on it"),
        ({}, {"health": "stale"}, "NodePool cpu is not ready: Karpenter has not reported on it"),
        ({}, {"health": "failed"}, "NodePool cpu is not ready: ValidationSucceeded is False"),
        ({}, {"health": "pending"}, "may not be running"),
        ({}, {"is_deleted": True}, "NodePool cpu is being deleted"),
        ({"is_deleted": True}, {}, "EC2NodeClass cpu is being deleted"),
    ],
)
def test_an_object_that_is_not_ready_stops_the_update(report, of_class, of_pool, words):
    (found,), _ = stopped(karpenter_stack("eks"), report(of_class, of_pool))
    assert (found.id, found.pool) == ("pool-failed", "cpu")
    assert words in found.message


def test_a_preview_only_warns(report):
    world = report({"health": "failed"}, {})
    world.is_preview = True
    assert "[pool-failed]" in "".join(run_mocked(karpenter_stack("eks"), world=world).warnings)


def test_the_update_that_repairs_a_class_succeeds(report):
    assert run_mocked(karpenter_stack("eks"), world=report({}, {"health": "short"})).of_type(RELEASE)


def test_a_failed_object_stops_an_update_that_continues_on_errors():
    (found,), _ = stopped(karpenter_stack("eks"), World(failing=("fleet/gpu",)))
    assert (found.id, found.pool) == ("pool-failed", "gpu")


@pytest.mark.parametrize(("kind", "words"), [("eks", "karpenter-crd"), ("aks", "az aks update")])
def test_a_cluster_without_karpenter_is_told_how_to_get_it(kind, words):
    world = World(objects=[{"type": karpenter_rules.NO_KARPENTER, "id": "ml", "inputs": {"name": "ml"}}])
    (found,), record = stopped(karpenter_stack(kind), world)
    assert found.id == "karpenter-missing"
    assert "NodePool" in found.message
    assert words in found.fix
    assert not objects(record)
