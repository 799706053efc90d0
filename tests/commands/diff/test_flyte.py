import pytest

from flyte_fleet.documents.document import nested
from flyte_fleet.flyte.values import merge_values
from tests.commands.diff.support import edited, files, run
from tests.support.fleets import fleet

# Whether `helm template` gives the server another pod template when the key changes, on charts 1.16.8 and 2.0.42.
RESTARTS = {
    "configuration.logging.level": (True, True),
    "configuration.inline.anything": (True, True),
    "configuration.labels.a": (True, True),
    "commonLabels.a": (True, True),
    "deployment.podAnnotations.a": (True, True),
    "deployment.image.tag": (True, True),
    "enabled_plugins.tasks.a": (True, True),
    "serviceAccount.name": (True, True),
    "flyteconnector.enabled": (True, False),
    "service.ports.http": (False, True),
    "deployment.annotations.a": (False, False),
    "deployment.labels.a": (False, False),
    "serviceAccount.annotations.a": (False, False),
    "ingress.host": (False, False),
    "service.type": (False, False),
    "rbac.labels.a": (False, False),
}


@pytest.mark.parametrize("major", [1, 2])
@pytest.mark.parametrize("key", RESTARTS)
def test_which_values_restart_flyte(diff, key, major):
    answer = diff(fleet(major=major), flyte={"values": nested(tuple(key.split(".")), "x")})
    assert answer.data["restart_causes"] == [key] * RESTARTS[key][major - 1]
    assert answer.data["restarts_flyte"] is RESTARTS[key][major - 1]


def test_a_value_that_the_config_refers_to_restarts_it(diff):
    values = {"ingress": {"host": "a"}, "configuration": {"inline": {"link": "https://{{ .Values.ingress.host }}"}}}
    answer = diff(fleet(flyte={"values": values}), flyte={"values": {"ingress": {"host": "b"}}})
    assert answer.data["restart_causes"] == ["ingress.host"]


@pytest.mark.parametrize("major", [1, 2])
def test_resizing_and_adding_pools_does_not_restart_it(diff, major):
    pools = {"cpu": {"max": 40}, "h100": {"machine": "a3-highgpu-8g", "max": 1}}
    assert not diff(fleet(major=major), pools=pools, flyte={"default_accelerator": "L4"}).data["restarts_flyte"]


def test_a_new_toleration_restarts_it_once_the_user_applies_the_values(diff):
    answer = diff(fleet(deploy="pools"), pools={"cpu": {"taints": ["a=b:NoSchedule"]}})
    assert answer.data["restart_causes"] == ["configuration.inline.plugins.k8s.default-tolerations"]
    assert "values-to-apply" in answer.ids


def test_a_changed_ciphertext_restarts_it(diff):
    def password(text):
        return {"secret_values": nested(("configuration", "database", "password"), {"secure": text})}

    old = fleet(flyte=password("v1:a"))
    assert diff(old).data["restart_causes"] == []
    assert diff(old, flyte=password("v1:b")).data["restart_causes"] == ["configuration.database.password"]
    whole = fleet(flyte={"secret_values": {"secure": "v1:a"}})
    assert diff(whole, flyte={"secret_values": {"secure": "v1:b"}}).data["restarts_flyte"]


def test_moving_values_into_a_file_changes_nothing(diff, tmp_path):
    (tmp_path / "own.yaml").write_text("configuration: {logging: {level: 5}}\ndeployment: {}")
    old = fleet(flyte={"values": {"configuration": {"logging": {"level": 5}}}})
    assert not diff(old, flyte={"values": None, "values_files": ["own.yaml"]}).data["restarts_flyte"]


@pytest.mark.parametrize(
    ("major", "edit", "ids", "words"),
    [
        (1, {"version": "2.0.42"}, ["flyte-major-change"], "not an upgrade"),
        (2, {"version": "1.16.8"}, ["flyte-major-change"], "record of every running task"),
        (1, {"version": "1.15.3"}, ["flyte-downgrade"], "migrations"),
        (2, {"version": "2.0.43"}, ["chart-unpublished"], ""),
        (1, {"release": "other"}, ["release-renamed"], "flyte/flyte-binary becomes flyte/other"),
        (2, {"namespace": "other"}, ["release-renamed"], "PodTemplates leave"),
    ],
)
def test_changes_of_the_release(diff, major, edit, ids, words):
    answer = diff(fleet(major=major, deploy="all"), flyte=edit)
    assert (answer.status, answer.ids, answer.data["pools"], answer.data["restarts_flyte"]) == (0, ids, {}, True)
    assert all(words in answer.message(each) for each in ids)


@pytest.mark.parametrize(
    ("before", "after", "ids", "action"),
    [
        ("none", "pools", ["deploy-starts", "auto-provisioning"], "added"),
        ("none", "all", ["release-joins", "deploy-starts", "auto-provisioning"], "added"),
        ("pools", "all", ["release-joins"], None),
        ("all", "pools", ["release-left"], None),
        ("pools", "none", ["deploy-deletes-pools"], "removed"),
        ("all", "none", ["deploy-deletes-pools", "release-left"], "removed"),
    ],
)
def test_every_change_of_deploy(diff, before, after, ids, action):
    answer = diff(fleet(deploy=before), deploy=after)
    assert (answer.ids, answer.status) == (ids, int(after == "none"))
    assert answer.data["pools"] == (dict.fromkeys(fleet()["pools"], action) if action else {})


def test_deploy_none_is_no_error_where_the_fleet_made_no_pool(diff):
    answer = diff(fleet(pools={"cpu": {"machine": "n2-standard-8", "existing": "theirs"}}), deploy="none")
    assert (answer.status, answer.ids) == (0, ["deploy-deletes-manifests"])


def test_stacks_that_only_export_are_compared_as_if_deployed(diff):
    assert diff(fleet(deploy="none"), pools={"cpu": {"disk_gb": 300}}).data["pools"] == {"cpu": "replaced"}


@pytest.mark.parametrize(
    ("kind", "edit"), [("gke", {"name": "b"}), ("eks", {"location": "us-west-2"}), ("aks", {"resource_group": "b"})]
)
def test_another_cluster(diff, kind, edit):
    answer = diff(fleet(kind), cluster=edit)
    assert (answer.ids[0], set(answer.data["pools"].values())) == ("cluster-changed", {"replaced"})


def test_another_cloud(tmp_path):
    answer = run(*files(tmp_path, fleet("gke"), fleet("eks")))
    assert "cluster.kind: gke to eks" in answer.message("cluster-changed")
    assert set(answer.data["pools"].values()) == {"replaced"}


def test_another_way_to_the_cluster(tmp_path):
    old, new = files(tmp_path, fleet(), edited(fleet(), cluster={"context": "b"}))
    new.write_text(new.read_text() + "  gcp:project: other\n")
    assert "(gcp:project and cluster.context)" in run(old, new).message("access-changed")


def values(settings):
    return {"values": merge_values(*(nested(tuple(key.split(".")), value) for key, value in settings.items()))}


@pytest.mark.parametrize(
    ("major", "shared", "edit", "restarts"),
    [
        (1, {}, {"clusterResourceTemplates.inline.a": "b"}, True),
        (1, {"clusterResourceTemplates.externalConfigMap": "own"}, {"clusterResourceTemplates.inline.a": "b"}, False),
        (1, {}, {"rbac.extraRules": [{"verbs": ["get"]}]}, False),
        (2, {}, {"rbac.extraRules": [{"verbs": ["get"]}]}, False),
        (2, {}, {"configuration.inline.plugins.k8s.default-env-vars": [{"A": "b"}]}, True),
        (1, {}, {"configuration.auth.oidc.clientId": "a"}, False),
        (1, {"configuration.auth.enabled": True}, {"configuration.auth.oidc.clientId": "a"}, True),
        (2, {}, {"configuration.storage.providerConfig.gcs.project": "a"}, False),
        (2, {"configuration.storage.provider": "gcs"}, {"configuration.storage.providerConfig.gcs.project": "a"}, True),
        (1, {}, {"configuration.database.port": 5432, "serviceAccount.name": "flyte-binary"}, False),
        (1, {}, {"configuration.database.port": 6432}, True),
        (2, {"serviceAccount.name": "own"}, {"serviceAccount.create": False}, False),
    ],
)
def test_only_values_that_the_chart_reads_restart_it(diff, major, shared, edit, restarts):
    assert diff(fleet(major=major, flyte=values(shared)), flyte=values(edit)).data["restarts_flyte"] is restarts


@pytest.mark.parametrize(
    ("major", "key", "finding_id"),
    [
        (1, "configuration.database.host", "database-changed"),
        (1, "configuration.database.dbname", "database-changed"),
        (2, "configuration.database.postgres.host", "database-changed"),
        (1, "configuration.storage.userDataContainer", "bucket-changed"),
        (2, "configuration.storage.metadataContainer", "bucket-changed"),
        (2, "flyte-core-components.runs.storagePrefix", "bucket-changed"),
        (1, "configuration.database.username", None),
    ],
)
def test_another_database_or_bucket_is_announced_by_its_key(diff, major, key, finding_id):
    host = "configuration.database.host" if major == 1 else "configuration.database.postgres.host"
    old = values({host: "db", "configuration.storage.metadataContainer": "meta", key: "first"})
    answer = diff(fleet(major=major, flyte=old), flyte=values({key: "second"}))
    assert [each for each in answer.ids if each.endswith("-changed")] == [finding_id] * bool(finding_id)
    assert not finding_id or key in answer.message(finding_id)


def test_naming_the_first_database_is_no_move(diff):
    assert "database-changed" not in diff(fleet(), flyte=values({"configuration.database.host": "db"})).ids


def test_a_pod_template_and_a_cluster_wide_policy_are_announced(diff):
    answer = diff(fleet(), flyte={"pod_template": {"priorityClassName": "low"}})
    assert "changes in priorityClassName" in answer.message("pod-template-changed")
    assert "cluster-policy-added" in diff(fleet(minor=35), cluster={"version": "1.36"}).ids
    assert "cluster-policy-added" not in diff(fleet(), cluster={"version": "1.37"}).ids


@pytest.mark.parametrize(("ciphertext", "restarts"), [("AAAA", False), ("BBBB", True)])
def test_another_secret_identity_for_tasks_restarts_flyte_1(diff, ciphertext, restarts):
    old = edited(fleet(), flyte={"version": "1.16.8", "task_identity": {"secure": "AAAA"}})
    assert diff(old, flyte={"task_identity": {"secure": ciphertext}}).data["restarts_flyte"] == restarts
