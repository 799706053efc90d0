"""Day two with the real Pulumi CLI, Kubernetes provider and Helm. Each test leaves a working release for the next."""

import json
import shutil
from contextlib import ExitStack, contextmanager

import pytest

from flyte_fleet.commands.rehearse.api import Refused
from flyte_fleet.documents.document import nested
from flyte_fleet.documents.dump import dump
from flyte_fleet.flyte.values import merge_values
from tests.commands.diff.support import run as diff
from tests.e2e.cluster import POLICIES
from tests.e2e.deployment import DATABASE_KEYS, Deployment, RealProject, fleet
from tests.e2e.programs import CHART_VERSIONS, CHARTS
from tests.e2e.services import DATABASE_PASSWORD

CONFIG = "/api/v1/namespaces/flyte/configmaps/flyte-binary-config"
TEMPLATES = "/api/v1/namespaces/flyte/podtemplates"
EDITS = {
    "a larger pool": {"pools": {"l4-x8": {"machine": "g6.48xlarge", "max": 1}, "cpu": {"max": 9}}},
    "a new taint": {"pools": {"cpu": {"taints": ["team=ml:NoSchedule"]}}},
    "a service's annotation": {"flyte": {"values": {"service": {"commonAnnotations": {"team": "ml"}}}}},
    "a plugin": {"flyte": {"plugins": ["pytorch"]}},
    "another identity for tasks": {"flyte": {"task_identity": "arn:aws:iam::123456789012:role/other"}},
}
PYTORCH_JOBS = {
    "metadata": {"name": "pytorchjobs.kubeflow.org"},
    "spec": {
        "group": "kubeflow.org",
        "scope": "Namespaced",
        "names": {"kind": "PyTorchJob", "plural": "pytorchjobs"},
        "versions": [
            {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
        ],
    },
}


@pytest.fixture(scope="module", params=CHART_VERSIONS, ids="flyte-{}".format)
def deployment(request, services, tmp_path_factory):
    """Flyte was installed by hand, and the fleet has adopted it."""
    major, folder = request.param, tmp_path_factory.mktemp("updates")
    config = fleet(major, services.add_backends(f"updates{major}"))
    with ExitStack() as cleanup:
        deployment = Deployment(folder, cleanup)
        deployment.cluster.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", PYTORCH_JOBS)
        by_hand = merge_values(
            config["flyte"]["values"], nested((*DATABASE_KEYS[major], "password"), DATABASE_PASSWORD)
        )
        (folder / "by-hand.yaml").write_text(dump(by_hand))
        chart = CHARTS / f"flyte-binary-v{CHART_VERSIONS[major]}.tgz"
        deployment.helm("install", "flyte-binary", chart, "--create-namespace", "--values", folder / "by-hand.yaml")
        deployment.server_pod()
        deployment.configure(config)
        deployment.without_adopt = deployment.up(succeeds=False)
        deployment.edit(flyte={"adopt": True})
        deployment.up()
        yield deployment


@contextmanager
def config_frozen(cluster):
    """The API server refuses every edit of Flyte's ConfigMap, so a Helm upgrade fails halfway."""
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["configmaps"]}
    checks = [{"expression": "object.metadata.name != 'flyte-binary-config'", "message": "frozen for the test"}]
    parts = {
        "validatingadmissionpolicies": {"matchConstraints": {"resourceRules": [rule]}, "validations": checks},
        "validatingadmissionpolicybindings": {"policyName": "frozen", "validationActions": ["Deny"]},
    }

    def is_frozen():
        try:
            return not cluster.call("PATCH", f"{CONFIG}?dryRun=All", {"data": {"probe": ""}})
        except Refused:
            return True

    for kind, spec in parts.items():
        cluster.call("POST", f"{POLICIES}/v1/{kind}", {"metadata": {"name": "frozen"}, "spec": spec})
    try:
        cluster.wait_for("the freeze", is_frozen)
        yield
    finally:
        for kind in parts:
            cluster.call("DELETE", f"{POLICIES}/v1/{kind}/frozen")
        cluster.wait_for("the thaw", lambda: not is_frozen())


def flyte_config(deployment):
    return "".join(deployment.cluster.call("GET", CONFIG)["data"].values())


def test_a_release_installed_by_hand_is_taken_over_only_with_adopt(deployment):
    assert "still in use" in deployment.without_adopt.text
    assert (deployment.release()["revision"], deployment.release()["status"]) == (2, "deployed")
    assert "flyte-fleet/role" in flyte_config(deployment)
    assert DATABASE_PASSWORD not in deployment.project.state_file.read_text()


def test_a_second_up_changes_nothing(deployment):
    before = deployment.release(), deployment.server_pod()
    assert deployment.up().changes == []
    assert (deployment.release(), deployment.server_pod()) == before


def test_flyte_restarts_exactly_when_diff_says_so(deployment):
    stack_file, said, seen = deployment.project.stack_file, {}, {}
    for title, edit in EDITS.items():
        old, pod = shutil.copy(stack_file, stack_file.with_name("old.yaml")), deployment.server_pod()
        deployment.edit(**edit)
        said[title] = diff(old, stack_file).data["restarts_flyte"]
        deployment.up()
        seen[title] = deployment.server_pod() != pod
    assert said == seen
    assert set(seen.values()) == {True, False}


def test_a_failed_upgrade_fails_again_until_it_can_be_finished(deployment):
    deployment.edit(pools={"l4-x8": None, "l4": {"taints": ["after=failure:NoSchedule"]}})
    pools = deployment.project.cloud.pools().keys()
    with config_frozen(deployment.cluster):
        for _ in range(2):
            assert "frozen for the test" in deployment.up(succeeds=False).text
            assert deployment.release()["status"] == "failed"
            assert deployment.project.cloud.pools().keys() == pools
    deployment.up()
    assert deployment.release()["status"] == "deployed"
    assert "value: failure" in flyte_config(deployment)
    assert deployment.project.cloud.pools().keys() == deployment.config["pools"].keys()
    assert deployment.up().changes == []


def test_a_change_of_context_replaces_nothing(deployment):
    before = deployment.release(), deployment.server_pod(), deployment.cluster.items(TEMPLATES)
    for context, flag in (("second", "--run-program"), ("third", "--refresh=false")):
        deployment.project.rename_context(context)
        deployment.edit(cluster={"context": context})
        assert "unreachable cluster" in deployment.up(succeeds=False).text
        deployment.up(flag)
        assert deployment.up().changes == []
    assert (deployment.release(), deployment.server_pod(), deployment.cluster.items(TEMPLATES)) == before
    assert str(deployment.project.kubeconfig) not in json.dumps(deployment.project.resources(secrets=True))


def test_a_second_fleet_is_refused_before_it_makes_a_pool(deployment, tmp_path):
    second = RealProject(tmp_path, deployment.cluster, name="another-project")
    second.configure(merge_values(deployment.config, {"deploy": "pools", "cluster": {"context": "local"}}))
    assert "[cluster-taken]" in second.up(succeeds=False).messages("error")
    assert second.cloud.pools() == {}


def test_destroy_keeps_the_release(deployment):
    before = deployment.release(), deployment.server_pod()
    deployment.project.destroy()
    assert (deployment.release(), deployment.server_pod()) == before
    assert deployment.cluster.items(TEMPLATES) == []
    assert deployment.project.cloud.pools() == {}
