"""What an update makes of each report from the cloud, Helm and the cluster."""

import io

import pulumi
import pytest

from flyte_fleet import FleetError
from flyte_fleet.resources.restore import main, restore
from tests.support.fake_cloud import AKS_POOL, EKS_POOL, GKE_POOL, RELEASE
from tests.support.mocked import Mocked, World, run_mocked
from tests.support.stacks import KINDS, ROLE, stack

PATCH = "kubernetes:core/v1:NamespacePatch"
TYPES = {"gke": GKE_POOL, "eks": EKS_POOL, "aks": AKS_POOL}
NAME_ARGUMENTS = {"gke": "name", "eks": "nodeGroupName", "aks": "agentPoolName"}
CLAIMED = {(PATCH, "fleet/claim-check"): {}, (PATCH, "fleet/claim"): {}}


def outcome(config, **world):
    """Return the ids of the update's findings, its errors first, and what it registered."""
    record, errors = Mocked(), []
    try:
        run_mocked(config, record=record, world=World(**world))
    except FleetError as error:
        errors = [found.id for found in error.findings]
    ids = ("pool-failed", "pool-unhealthy", "release-failed", "release-retried", "cluster-shared")
    return errors + [f"warning {id_}" for id_ in ids if f"[{id_}]" in "".join(record.warnings)], record


def cpu_pool(kind, **edits):
    """Return the cloud's record of the pool `cpu`, its name there, and its entry in the state."""
    inputs = run_mocked(stack(kind, pools={"cpu": edits})).pools["cpu"].inputs
    record = {"type": TYPES[kind], "id": "old", "inputs": inputs, "nodes": 1}
    return record, inputs[NAME_ARGUMENTS[kind]], {(TYPES[kind], "fleet-cpu"): inputs}


@pytest.mark.parametrize("kind", KINDS)
def test_a_preview_only_warns_of_a_failed_pool(kind):
    found, record = outcome(stack(kind), state=CLAIMED, health={"fleet-cpu": "failed"}, is_preview=True)

    assert (found, len(record.of_type(RELEASE))) == (["warning pool-failed"], 1)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_going_back_is_refused_only_while_the_old_pool_exists(kind):
    state = CLAIMED | cpu_pool(kind, disk_gb=300)[2]

    found, record = outcome(stack(kind), state=state, objects=[cpu_pool(kind)[0]])

    assert (found, record.pools) == (["pool-name-taken"], {})
    assert outcome(stack(kind), state=state)[0] == []


@pytest.mark.parametrize(
    ("arguments", "given", "said"),
    [([], "", "Usage"), (["a"], "[", "not an exported stack"), (["a"], '{"deployment": {"resources": []}}', "No pool")],
)
def test_restore_prints_no_state_when_it_cannot_do_its_work(monkeypatch, capsys, arguments, given, said):
    monkeypatch.setattr("sys.stdin", io.StringIO(given))

    assert said in main(arguments)
    assert capsys.readouterr().out == ""


def test_restore_takes_back_only_the_named_pool_and_its_parts():
    def entry(title, id_, delete, outputs=None, **inputs):
        made = {"urn": f"flyte-fleet:index:NodePools${title}", "id": id_, "inputs": inputs, "outputs": outputs}
        return made | ({"delete": True} if delete else {})

    def generation(name, delete):
        outputs = {"resources": [{"autoscalingGroups": [{"name": f"asg-{name}"}]}]}
        return [
            entry("template", f"lt-{name}", delete),
            entry("pool", name, delete, outputs, nodeGroupName=name, launchTemplate={"id": f"lt-{name}"}),
            entry("tag", f"tag-{name}", delete, autoscalingGroupName=f"asg-{name}"),
        ]

    resources = generation("c", False) + generation("b", True) + generation("a", True)

    assert not restore(resources, "c")
    assert restore(resources, "a")
    assert resources == generation("a", False) + generation("b", True) + generation("c", True)


@pytest.mark.parametrize("health", ["failed", "pending"])
def test_a_release_that_is_not_deployed_fails_the_update(health):
    assert outcome(stack("gke"), health={"fleet": health})[0] == ["release-failed"]


def test_a_release_that_fails_under_continue_on_error_fails_the_program():
    assert outcome(stack("gke"), failing=("fleet",))[0] == ["release-failed"]


def test_only_a_failed_release_gets_a_new_description():
    def described(status):
        recorded = {"description": "Retry of revision 2", "status": {"status": status, "revision": 3}}
        return outcome(stack("gke"), state={(RELEASE, "fleet"): recorded})[1].one(RELEASE).inputs["description"]

    assert (described("failed"), described("deployed")) == ("Retry of revision 3", "Retry of revision 2")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("version", ["1.33", "1.36"])
@pytest.mark.slow
def test_a_second_fleet_is_refused_unless_it_is_deployed_already(kind, version):
    config = stack(kind, cluster={"version": version})

    found, record = outcome(config, state={}, claimant="acme/ml/prod")
    assert found == ["cluster-taken"]
    assert [each.name for each in record.resources if each.request.custom] == ["fleet", "fleet/claim-check"]

    in_cloud, _, state = cpu_pool(kind)
    found, record = outcome(config, state=state, objects=[in_cloud], claimant="acme/ml/prod")
    assert (found, len(record.pools)) == (["warning cluster-shared"], 2)
    assert "fleet/claim" not in [each.name for each in record.resources]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_a_fleet_without_a_claim_is_known_by_its_pools(kind):
    theirs, name, _ = cpu_pool(kind, disk_gb=300)
    ours, _, in_state = cpu_pool(kind)
    listed = stack(kind, pools={"old": stack(kind)["pools"]["cpu"] | {"existing": name}})

    assert outcome(stack(kind), state={}, objects=[theirs])[0] == ["cluster-taken"]
    assert outcome(listed, state={}, objects=[theirs])[0] == []
    assert outcome(stack(kind), state=in_state, objects=[ours, theirs])[0] == ["warning cluster-shared"]
    assert outcome(stack(kind), state=in_state, objects=[ours])[0] == []


def test_a_fleet_that_is_renamed_by_an_alias_keeps_its_claim():
    state = {("flyte-fleet:index:Fleet", "old"): {}, (PATCH, "old/claim-check"): {}, (PATCH, "old/claim"): {}}
    world = World(state=state, claimant="acme/ml/prod::old")

    run = run_mocked(stack("gke"), world=world, opts=pulumi.ResourceOptions(aliases=[pulumi.Alias(name="old")]))

    assert "fleet/claim" in [each.name for each in run.resources]
    assert outcome(stack("gke"), **vars(world))[0] == ["cluster-taken"]


def test_a_context_leaves_the_kubeconfig_to_the_providers_own_rules(monkeypatch):
    monkeypatch.setenv("KUBECONFIG", "/one/config:/other/config")

    provider = run_mocked(stack("gke", cluster={"context": "prod"})).one("pulumi:providers:kubernetes")

    assert provider.inputs["kubeconfig"] == ""


@pytest.mark.parametrize("version", ["1.16.8", "2.0.42"])
@pytest.mark.parametrize("secrets", [lambda: None, lambda: pulumi.Output.secret({"service": {"type": "NodePort"}})])
def test_a_task_identity_that_is_an_output_gives_what_a_plain_one_does(version, secrets):
    def deployed(identity):
        flyte = {"version": version}
        run = run_mocked(lambda: stack("eks", flyte=flyte | {"task_identity": identity(), "secret_values": secrets()}))
        accounts = run.of_type("kubernetes:core/v1:ServiceAccountPatch")
        for account in accounts:
            assert account.request.retainOnDelete
            assert any(urn.endswith("::fleet-flyte") for urn in account.request.dependencies)
            assert any(urn.endswith(account.name) for urn in run.one(RELEASE).request.dependencies)
        return run.one(RELEASE).inputs["values"], [each.inputs for each in accounts], run.outputs

    values, accounts, outputs = plain = deployed(lambda: ROLE)

    assert deployed(lambda: pulumi.Output.from_input(ROLE)) == plain
    assert ROLE in str(accounts if version == "2.0.42" else values)
    assert ROLE in str(outputs["manifests" if version == "2.0.42" else "helm_values"])
