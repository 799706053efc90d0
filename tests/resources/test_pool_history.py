"""Sequences of updates under the mocks: which pools count as started, and which stack holds the cluster."""

from itertools import takewhile

import pytest

from flyte_fleet import FleetError
from flyte_fleet.resources.pool_history import NODE_POOLS, POOL_RECORD
from tests.support.fake_cloud import POOL_TYPES, RELEASE, pool_name
from tests.support.mocked import Mocked, World, run_mocked
from tests.support.stacks import CPU, KINDS, stack

# These report a failed creation and a later shortage alike.
AMBIGUOUS = ("gke", "aks")
CANNOT_COUNT = ("gcp:compute/getInstanceGroup:getInstanceGroup",)


class Stack:
    """Carries the state and the cloud from one mocked update to the next. The mocks delete nothing by themselves."""

    def __init__(self, kind):
        self.kind, self.state, self.objects = kind, {}, []

    def up(self, cluster="ml", accept=(), edits=None, fails=(), health=None, **world):
        """Return the ids of the findings. The pools in `fails` fail, and the engine then records no more pools."""
        pools = {"gpu": None} | (edits or {})
        flyte = {} if pools["gpu"] is not None else {"default_accelerator": None}
        config = stack(self.kind, cluster={"name": cluster}, pools=pools, flyte=flyte, accept=list(accept))
        health = {f"fleet-{pool}": (health or {}).get(pool, "well") for pool in config["pools"]}
        failing = tuple(f"fleet-{pool}" for pool in fails)
        self.run, errors, objects = Mocked(), [], list(self.objects)
        world = World(dict(self.state), health, objects, failing=failing, **world)
        try:
            run_mocked(config, record=self.run, world=world)
        except FleetError as error:
            errors = [found.id for found in error.findings]
        # GKE's pools are created in turn, so those before the failed one have been recorded.
        earlier = takewhile(lambda pool: pool not in fails, self.run.pools) if self.kind == "gke" else ()
        lost = {(POOL_RECORD, f"fleet/{pool}") for pool in config["pools"].keys() - set(earlier) if fails}
        self.state |= {key: each for key, each in self.run.saved.items() if key not in lost}
        made = {repr(each["inputs"]): each for each in objects if each["type"] in POOL_TYPES}
        self.objects = [each | {"health": "gone", "id": "earlier"} for each in made.values()]
        warnings = ("pool-unhealthy", "cluster-shared")
        return errors + [id_ for id_ in warnings if f"[{id_}]" in "".join(self.run.warnings)]

    def delete(self, pool):
        """Delete the oldest pool of that name in the cloud. The state does not show it."""
        self.objects.remove(next(each for each in self.objects if pool_name(each["type"], each["inputs"]) == pool))

    def forget_history(self):
        """Leave the state as flyte-fleet 0.1.0 would have, but for the claim."""
        self.state = {key: each for key, each in self.state.items() if key[0] not in (NODE_POOLS, POOL_RECORD)}


def deployed(kind, **arguments):
    made = Stack(kind)
    assert made.up(**arguments) == []
    return made


def second(kind, **keys):
    return {"second": {"machine": CPU[kind], "min": 1, "max": 3, "opt_in": True} | keys}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("health", ["failed", "pending"])
def test_a_pool_that_never_started_stops_the_update_before_anything_points_at_it(kind, health):
    fleet = Stack(kind)
    assert fleet.up(fails=["cpu"]) == ["pool-failed"]

    assert fleet.up(health={"cpu": health}) == ["pool-failed"]
    assert fleet.run.of_type("kubernetes:core/v1:PodTemplate") == fleet.run.of_type(RELEASE) == []
    assert not [each for each in fleet.run.resources if each.name.startswith("fleet-cpu/")]


@pytest.mark.parametrize("kind", KINDS)
def test_a_stock_out_in_a_pool_that_has_started_is_a_warning_that_can_be_accepted(kind):
    fleet = deployed(kind)

    assert fleet.up(health={"cpu": "short"}) == ["pool-unhealthy"]
    assert fleet.up(health={"cpu": "short"}, accept=["pool-unhealthy:cpu"]) == []
    assert fleet.up(health={"cpu": "failed"}, edits={"cpu": {"disk_gb": 300}}) == ["pool-failed"]


@pytest.mark.parametrize("kind", AMBIGUOUS)
def test_a_pool_of_the_same_name_in_another_cluster_has_not_started(kind):
    fleet = deployed(kind)
    fleet.up(cluster="other", fails=["cpu"])

    assert fleet.up(cluster="other", health={"cpu": "failed"}) == ["pool-failed"]


@pytest.mark.parametrize("kind", AMBIGUOUS)
def test_a_pool_that_is_created_again_has_to_start_again(kind):
    fleet = deployed(kind)
    fleet.delete("cpu")
    fleet.up(fails=["cpu"])

    assert fleet.up(health={"cpu": "failed"}) == ["pool-failed"]

    fleet.delete("cpu")
    assert fleet.up() == []
    assert fleet.up(health={"cpu": "short"}) == ["pool-unhealthy"]


@pytest.mark.parametrize("kind", AMBIGUOUS)
def test_a_healthy_pool_is_recorded_although_another_has_failed(kind):
    fleet = Stack(kind)
    fleet.up(edits=second(kind), fails=["second"])
    assert fleet.up(edits=second(kind), health={"second": "failed"}) == ["pool-failed"]

    assert fleet.up(health={"cpu": "short"}) == ["pool-unhealthy"]


@pytest.mark.parametrize("kind", AMBIGUOUS)
def test_a_pool_older_than_the_history_is_trusted_unless_a_working_one_would_be_deleted(kind):
    fleet = deployed(kind)
    fleet.forget_history()
    fleet.up(edits=second(kind), fails=["second"])
    assert fleet.up(health={"cpu": "short"}) == ["pool-unhealthy"]

    fleet.up(edits={"cpu": {"disk_gb": 300}}, fails=["cpu"])
    fleet.forget_history()
    assert fleet.up(edits={"cpu": {"disk_gb": 300}}, health={"cpu": "failed"}) == ["pool-failed"]


def test_machines_that_cannot_be_counted_stop_only_a_pool_left_by_a_failed_update():
    assert deployed("gke", denied=CANNOT_COUNT).up(denied=CANNOT_COUNT) == []

    fleet = Stack("gke")
    fleet.up(fails=["cpu"])
    assert fleet.up(denied=CANNOT_COUNT) == ["pool-failed"]


def test_a_gke_pool_that_alone_can_have_failed_is_unconfirmed_until_it_is_created_again():
    fleet = deployed("gke")
    fleet.up(edits=second("gke"), fails=["second"])
    assert fleet.up(edits=second("gke")) == ["pool-unconfirmed"]

    # The first attempt does not account for the failure of a second one.
    fleet.up(edits=second("gke", disk_gb=300), fails=["second"])
    assert fleet.up(edits=second("gke", disk_gb=300)) == ["pool-unconfirmed"]

    fleet.delete("second")
    fleet.delete("second")
    assert fleet.up(edits=second("gke", disk_gb=300)) == []


def test_a_gke_pool_that_finished_before_another_failed_is_trusted():
    fleet = Stack("gke")
    fleet.up(edits=second("gke"), fails=["second"])
    fleet.delete("second")

    assert fleet.up(edits=second("gke")) == []


def test_a_gpu_pool_that_was_never_begun_accounts_for_no_failure():
    fleet = Stack("gke")
    fleet.up(edits={"gpu": {}}, fails=["cpu"])
    fleet.delete("gpu")

    assert fleet.up(edits={"gpu": {}}) == ["pool-unconfirmed"]


@pytest.mark.parametrize("move", [{"cluster": "other"}, {"edits": {"cpu": {"disk_gb": 300}}}])
@pytest.mark.parametrize("is_inherited", [False, True])
def test_no_working_gke_pool_is_deleted_for_an_unconfirmed_one(move, is_inherited):
    fleet = deployed("gke")
    if is_inherited:
        fleet.forget_history()
    fleet.up(**move, fails=["cpu"])

    assert fleet.up(**move) == ["pool-unconfirmed"]


def test_going_back_is_also_refused_after_the_failed_pool_has_left_the_state():
    fleet = deployed("aks")
    fleet.state = {key: each for key, each in fleet.state.items() if key[0] not in POOL_TYPES}

    assert fleet.up() == ["pool-name-taken"]


@pytest.mark.parametrize("has_claim", [True, False])
def test_a_move_to_a_cluster_that_has_a_fleet_is_refused_every_time(has_claim):
    fleet = deployed("aks")
    if not has_claim:
        del fleet.state["kubernetes:core/v1:NamespacePatch", "fleet/claim"]

    for _ in range(2):
        assert fleet.up(cluster="other", claimant="acme/ml/prod::fleet") == ["cluster-taken"]
        # With the fleet's own provider untouched, reverting the edit replaces nothing.
        assert {each.name for each in fleet.run.resources if each.request.custom} == {"fleet/move-check"}


def test_a_move_to_a_cluster_with_pools_of_the_same_names_is_refused():
    fleet = deployed("aks")
    fleet.objects += deployed("aks", cluster="other").objects

    assert fleet.up(cluster="other") == ["cluster-taken"]


def test_a_stack_that_goes_back_after_a_failed_move_finds_its_own_claim():
    fleet = deployed("aks")
    claimant = next(each for each in fleet.run.resources if each.name == "fleet/claim").inputs["metadata"]
    fleet.up(cluster="other", fails=["cpu"])

    assert fleet.up(claimant=claimant["annotations"]["flyte-fleet/claimed-by"]) == []


def claim_of(fleet):
    (claim,) = [each for each in fleet.run.resources if each.name == "fleet/claim"]
    return claim.inputs["metadata"]["annotations"]["flyte-fleet/claimed-by"]


def test_a_stack_is_never_told_to_destroy_itself():
    fleet = deployed("aks")
    world = World(dict(fleet.state), claimant=claim_of(fleet))

    with pytest.raises(FleetError, match="Revert the edit") as caught:
        run_mocked(stack("aks", cluster={"resource_group": "ML-GROUP"}), world=world)
    assert "destroy" not in str(caught.value)


def test_a_fleet_without_pools_can_go_back_to_the_cluster_that_it_has_claimed():
    fleet = deployed("aks")
    claimant = claim_of(fleet)
    fleet.up(cluster="other")
    fleet.forget_history()

    assert "cluster-taken" not in fleet.up(claimant=claimant)
