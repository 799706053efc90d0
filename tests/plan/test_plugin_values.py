"""`flyte.plugins` switches each plugin on, and lets the server manage its jobs."""

import pytest

from flyte_fleet.documents.document import dig, nested
from flyte_fleet.flyte.values import INLINE
from tests.support.fleets import assessed, fleet

IN_CHART = ("enabled_plugins", "tasks", "task-plugins")
IN_INLINE = (*INLINE, "tasks", "task-plugins")


def values(major=1, **flyte):
    return assessed(fleet(major=major, flyte={"plugins": ["ray", "pytorch", "ray"], **flyte})).plan.installation.values


@pytest.mark.parametrize(
    ("version", "built_in"),
    [("1.13.1", ["agent-service"]), ("1.15.3", ["agent-service", "echo"]), ("1.16.8", ["connector-service", "echo"])],
)
def test_flyte_1_keeps_the_plugins_of_its_chart(version, built_in):
    assert dig(values(version=version), *IN_CHART) == {
        "enabled-plugins": ["container", "sidecar", "k8s-array", *built_in, "pytorch", "ray"],
        "default-for-task-types": {"pytorch": "pytorch", "ray": "ray"},
    }


@pytest.mark.parametrize("home", [IN_CHART, IN_INLINE])
@pytest.mark.parametrize("listed", [False, True])
def test_the_users_list_is_extended_where_flyte_reads_it(home, listed):
    mapped = [{"ray": "mine"}] if listed else {"ray": "mine"}
    given = nested(home, {"enabled-plugins": ["container", "mine", "ray"], "default-for-task-types": mapped})
    assert dig(values(values=given), *home) == {
        "enabled-plugins": ["container", "mine", "ray", "pytorch"],
        "default-for-task-types": [*mapped, {"pytorch": "pytorch"}] if listed else {**mapped, "pytorch": "pytorch"},
    }


@pytest.mark.parametrize("major", [1, 2])
def test_the_server_may_manage_each_plugins_jobs_and_keeps_the_users_rules(major):
    mine = {"apiGroups": [""], "resources": ["limitranges"], "verbs": ["get"]}
    plugins = ["pytorch", "tensorflow", "mpi", "ray", "spark", "dask"]
    merged = values(major, plugins=plugins, values={"rbac": {"extraRules": [mine]}})
    first, *rules = merged["rbac"]["extraRules"]
    granted = {f"{rule['resources'][0]}.{rule['apiGroups'][0]}": rule["verbs"] for rule in rules}
    assert first == mine
    assert granted.pop("customresourcedefinitions.apiextensions.k8s.io", None) == (["get"] if major == 2 else None)
    jobs = """pytorchjobs.kubeflow.org tfjobs.kubeflow.org mpijobs.kubeflow.org rayjobs.ray.io
        sparkapplications.sparkoperator.k8s.io daskjobs.kubernetes.dask.org"""
    assert granted == {job: ["create", "delete", "get", "list", "patch", "update", "watch"] for job in jobs.split()}
    assert ("enabled_plugins" in merged) == (major == 1)
