"""What a task needs besides a node: each lack gets its finding, and each fix cures it."""

import random
import re
from pathlib import Path

import pytest
import yaml

from flyte_fleet.assessment import assess
from flyte_fleet.commands.check.report import check_report
from flyte_fleet.commands.output.text import as_text
from flyte_fleet.documents.document import nested
from flyte_fleet.findings import FleetError
from flyte_fleet.flyte.values import INLINE, INLINE_K8S, merge_values
from flyte_fleet.resources import config
from flyte_fleet.spec.fields import Deferred
from flyte_fleet.spec.reading import declare
from flyte_fleet.spec.stack import load_stack
from tests.support.fleets import KINDS, assessed, fleet, write_stack
from tests.support.releases import DATABASE, IDENTITY, password, release_values, working_flyte

ROOT = Path(__file__).parents[2]
STORAGE = ("configuration", "storage")
S3 = (*STORAGE, "providerConfig", "s3")
PREFIX = ("flyte-core-components", "runs", "storagePrefix")
ENV = (*INLINE_K8S, "default-env-vars")
TEMPLATES = ("clusterResourceTemplates", "inline")
ACCOUNT = (*INLINE, "executor", "defaultK8sServiceAccount")
NAMESPACE = "kind: Namespace\nmetadata:\n  name: {{ namespace }}"
ANNOTATIONS = ("serviceAccount", "annotations")
ADDRESS = {"_U_EP_OVERRIDE": "flyte-binary-http.flyte:8090"}
NO_IDENTITY = {"task_identity": None}


def findings(kind, major, *edits, deploy="all"):
    flyte = merge_values(working_flyte(kind, major), *edits)
    return assessed(fleet(kind, major, flyte=flyte, deploy=deploy)).findings


def ids(*arguments, **options):
    return sorted(one.id for one in findings(*arguments, **options))


def values(path, value):
    return {"values": nested(path, value)}


def own_account(kind):
    [annotation] = release_values(kind, 1)["serviceAccount"]["annotations"]
    account = {"kind": "ServiceAccount", "metadata": {"name": "default", "annotations": {annotation: IDENTITY[kind]}}}
    return NO_IDENTITY | values(TEMPLATES, {"1.yaml": NAMESPACE, "2.yaml": yaml.safe_dump(account)})


@pytest.mark.parametrize("major", [1, 2])
@pytest.mark.parametrize("kind", KINDS)
def test_a_whole_release_passes_and_a_bare_one_warns_only_if_it_is_the_fleets(kind, major):
    assert not findings(kind, major)
    bare = assessed(fleet(kind, major, flyte={}, deploy="all")).findings
    assert [one.id for one in bare][:3] == ["no-database", "no-database-password", "no-bucket"]
    assert {one.severity for one in bare} == {"warning"}
    assert f"secret_values.{'.'.join(DATABASE[major])}.password'" in bare[1].fix
    assert not assessed(fleet(kind, major, flyte={}, deploy="pools")).findings


@pytest.mark.parametrize(
    "flyte",
    [
        values(("configuration", "inlineSecretRef"), "mine"),
        values(("configuration", "inlineConfigMap"), "mine"),
        values(("configuration", "extraInlineSecretRefs"), ["mine"]),
        {"secret_values": Deferred()},
    ],
)
def test_config_that_the_check_cannot_see_raises_no_doubt(flyte):
    assert not assessed(fleet(major=2, flyte=flyte, deploy="all")).findings


LACKS = [
    ("gke", 1, values((*DATABASE[1], "host"), "localhost"), ["no-database"]),
    ("gke", 2, {"secret_values": None}, ["no-database-password"]),
    ("gke", 1, {"secret_values": password(1, "")}, ["no-database-password"]),
    ("eks", 1, values((*STORAGE, "userDataContainer"), None), ["no-bucket"]),
    ("eks", 1, values((*STORAGE, "metadataContainer"), "my-organization-flyte-container"), ["no-bucket"]),
    ("eks", 1, values((*STORAGE, "userDataContainer"), "s3://data"), ["no-bucket"]),
    ("gke", 2, values((*STORAGE, "providerConfig"), None), ["no-bucket"]),
    ("aks", 1, values((*STORAGE, "providerConfig"), None), ["no-bucket"]),
    ("gke", 1, values((*STORAGE, "provider"), "gs"), ["no-bucket"]),
    *(
        ("gke", 1, values((*DATABASE[1], "host"), host), ["database-host-malformed"])
        for host in ("10.0.0.3:5432", "postgres://u@h/flyte", "db/flyte", "[fd00::1]:5432")
    ),
    ("gke", 1, values((*DATABASE[1], "dbName"), "x"), ["database-key-unknown"]),
    ("gke", 2, values((*DATABASE[2], "user"), "x"), ["database-key-unknown"]),
    ("eks", 1, values(("serviceAccount", "create"), False), ["no-server-identity"]),
    ("eks", 1, values((*ANNOTATIONS, "eks.amazonaws.com/role-arn"), "server"), ["server-identity-malformed"]),
    ("aks", 1, {"task_identity": "00000000-0000-0000-0000-000000000000"}, ["placeholder-value"]),
    ("eks", 1, {"task_identity": "arn:aws:iam::111122223333:role/NAME"}, ["placeholder-value"]),
    ("aks", 1, values(ENV, [{"AZURE_STORAGE_ACCOUNT_NAME": "old"}]), ["task-variable-stale"]),
    ("eks", 2, values(ENV, [ADDRESS]) | {"namespace": "ml"}, ["task-variable-stale"]),
    ("eks", 2, values(ENV, [ADDRESS]) | {"release": "other"}, ["task-variable-stale"]),
    ("gke", 1, values((*STORAGE, "provider"), None), ["no-server-identity"]),
    ("eks", 1, values((*S3, "authType"), "accesskey"), ["no-server-identity"]),
    ("eks", 2, NO_IDENTITY, ["no-task-identity"]),
    ("gke", 1, NO_IDENTITY, ["no-task-identity"]),
    ("eks", 2, NO_IDENTITY | values(ACCOUNT, "tasks"), ["task-account-missing"]),
    ("eks", 1, own_account("eks") | {"pod_template": {"serviceAccountName": "tasks"}}, ["task-account-missing"]),
    ("eks", 2, values(("rbac", "create"), False) | {"plugins": ["ray"]}, ["rules-not-granted"]),
    ("gke", 1, merge_values(own_account("gke"), values((*TEMPLATES, "1.yaml"), None)), ["built-ins-replaced"]),
    ("eks", 2, NO_IDENTITY | values(ENV, [{"A": "b"}]), ["built-ins-replaced", "no-task-identity"]),
    ("eks", 2, {"version": "2.0.43"}, ["chart-unpublished"]),
    ("eks", 1, {"version": "1.14.2"}, ["chart-unpublished"]),
]


@pytest.mark.parametrize(("kind", "major", "edit", "found"), LACKS)
def test_each_lack_has_its_finding(kind, major, edit, found):
    assert ids(kind, major, edit) == found


CURED_BY_THEIR_LINES = [
    ("eks", 2, [values(PREFIX, None)], ["wrong-storage-prefix"]),
    ("gke", 2, [values(PREFIX, "s3://metadata")], ["wrong-storage-prefix"]),
    ("gke", 2, [values(PREFIX, "gs://other/runs")], ["wrong-storage-prefix"]),
    ("gke", 1, [own_account("gke"), values((*STORAGE, "userDataContainer"), "data")], ["second-bucket-closed"]),
    ("aks", 1, [own_account("aks")], ["no-task-identity", "task-variable-missing"]),
    ("aks", 2, [NO_IDENTITY, values(ACCOUNT, "flyte-binary")], ["no-task-identity", "task-variable-missing"]),
    ("aks", 2, [values(("deployment",), None)], ["no-server-identity"]),
    *((kind, 1, [values(("serviceAccount",), None)], ["no-server-identity"]) for kind in KINDS),
]


@pytest.mark.parametrize(("kind", "major", "edits", "found"), CURED_BY_THEIR_LINES)
def test_the_lines_of_a_fix_cure_its_finding(kind, major, edits, found):
    assert ids(kind, major, *edits) == found
    assert not findings(kind, major, *edits, *pasted(findings(kind, major, *edits), kind))


def pasted(found, kind=None):
    """Return the lines of each fix as an edit. With `kind`, the placeholders are filled in."""
    texts = [one.fix.partition("\n")[2] for one in found if one.id != "no-database-password"]
    if kind:
        texts = [re.sub(r"\S*(role/NAME|NAME@|00000000-)\S*", IDENTITY[kind], text) for text in texts]
        texts = [re.sub(r"\b(HOST|USER|BUCKET|PROJECT|ACCOUNT)\b", "acme", text) for text in texts]
    return [{"values": yaml.safe_load(text)} for text in texts if text]


@pytest.mark.parametrize("major", [1, 2])
@pytest.mark.parametrize("kind", KINDS)
def test_one_round_of_fixes_is_enough_once_their_placeholders_are_filled_in(kind, major):
    def check(*edits):
        return assessed(fleet(kind, major, flyte=merge_values({}, *edits), deploy="all")).findings

    first = check()
    assert {"no-server-identity", "no-task-identity"} <= {one.id for one in first}
    advised = {"task_identity": IDENTITY[kind], "secret_values": password(major, Deferred())}
    assert not check(advised, *pasted(first, kind))
    left = [one.message.split()[-1] for one in check(advised, *pasted(first)) if one.id == "placeholder-value"]
    assert {"HOST", "USER", "BUCKET"} < set(left)
    assert {"NAME", "00000000-0000-0000-0000-000000000000"} & set(left)


def test_the_pasted_variable_follows_the_storage_account_and_task_identity_is_offered_first():
    found = findings("aks", 1, own_account("aks"))
    assert found[-1].fix.startswith("Set flyte.task_identity")
    moved = values((*STORAGE, "providerConfig", "azure", "account"), "other")
    assert not findings("aks", 1, own_account("aks"), *pasted(found), moved)


@pytest.mark.parametrize(("location", "found"), [("us-east-1", []), ("eu-west-1", ["bucket-region-unset"])])
def test_the_region_is_asked_for_outside_the_charts_default(location, found):
    def check(*edits):
        flyte = merge_values(working_flyte("eks", 1), values((*S3, "region"), None), *edits)
        return assessed(fleet("eks", flyte=flyte, cluster={"location": location}, deploy="all")).findings

    assert [one.id for one in check()] == found
    assert not check(*pasted(check()))


def test_a_label_without_quotes_is_told_to_get_them():
    [found] = findings("aks", 1, values(("deployment", "podLabels", "azure.workload.identity/use"), True))
    assert (found.fix, found.where.path[-2]) == ('Put it in quotes: "true"', "podLabels")


def test_a_password_in_the_hosts_url_is_not_shown():
    found = findings("gke", 1, values((*DATABASE[1], "host"), "postgres://u:hunter2@h/flyte"))
    assert found
    assert "hunter2" not in str(found)


def test_the_verdict_does_not_say_that_a_release_passes_if_helm_will_fail():
    flyte = merge_values(working_flyte("gke", 1), values((*STORAGE, "provider"), "gcp"))
    assert "not ready to install" in check_report(assessed(fleet(flyte=flyte, deploy="all"))).verdict


@pytest.mark.parametrize(("size", "meant"), [(16, ["16Gi"]), ("512m", ["512Mi"]), ("16Gi", []), (2**30, [])])
def test_a_workloads_size_needs_its_unit(size, meant):
    found = assessed(fleet(workloads={"a": {"memory": size}})).findings
    assert [one.fix.split()[-1].rstrip(".") for one in found if one.id == "size-without-unit"] == meant


KEYS = {"secret_values": nested(S3, {"accessKey": Deferred(), "secretKey": Deferred()})}
OWN_STORE = [NO_IDENTITY, KEYS, values(("serviceAccount",), None), values((*STORAGE, "provider"), "s3")]
OWN_STORE.append(values(S3, {"authType": "accesskey", "endpoint": "http://minio:9000"}))
FROM_SECRET = values((*INLINE_K8S, "default-env-from-secrets"), ["store"])


@pytest.mark.parametrize(
    ("kind", "major", "edits"),
    [
        ("gke", 1, [*OWN_STORE, FROM_SECRET]),
        ("eks", 2, [*OWN_STORE, FROM_SECRET]),
        ("eks", 1, [own_account("eks")]),
        ("eks", 1, [values(TEMPLATES, {"quota.yaml": "kind: ResourceQuota"})]),
        ("eks", 2, [values(ENV, [{"A": "b"}])]),
        ("eks", 2, [values(ENV, [ADDRESS])]),
        ("eks", 2, [values(ENV, [{"_U_EP_OVERRIDE": "flyte-binary-http.flyte.svc.cluster.local:8090"}])]),
        ("eks", 2, [values(ENV, [{"_U_EP_OVERRIDE": "flyte.example.com:443"}])]),
        *(("gke", 1, [values((*DATABASE[1], "host"), host)]) for host in ("fd00::1", "/cloudsql/p:r:db", "MY-HOST")),
        ("gke", 2, [values((*DATABASE[2], "debug"), True)]),
        ("eks", 1, [NO_IDENTITY, values(("clusterResourceTemplates", "inlineConfigMap"), "mine")]),
        ("gke", 1, [values((*DATABASE[1], "host"), None), values(("deployment", "sidecars"), [{"name": "proxy"}])]),
        ("gke", 2, [{"secret_values": None}, values((*DATABASE[2], "passwordPath"), "/etc/db/password")]),
        ("gke", 1, [{"secret_values": None}, values(("deployment", "extraEnvVars"), [{"name": "PGPASSWORD"}])]),
        ("gke", 2, [{"secret_values": nested(("configuration", "database"), Deferred())}]),
        ("aks", 2, [{"secret_values": nested((*STORAGE, "providerConfig", "azure", "account"), Deferred())}]),
        ("gke", 2, [values(PREFIX, "gs://other"), values((*INLINE, "storage", "enable-multicontainer"), True)]),
        ("eks", 2, [values(PREFIX, "s3://{{ .Values.configuration.storage.metadataContainer }}/runs")]),
        ("eks", 2, [values(("serviceAccount",), None), values(("serviceAccount", "create"), False)]),
        ("eks", 2, [{"version": "2.0.43", "chart": "oci://example.com/flyte-binary"}]),
    ],
)
def test_other_set_ups_that_work_pass(kind, major, edits):
    assert not findings(kind, major, *edits)


def test_a_key_that_tasks_may_have_from_their_image_gets_only_a_note():
    [found] = findings("gke", 1, *OWN_STORE)
    assert (found.id, found.severity) == ("task-credentials-unseen", "note")
    assert "FLYTE_AWS_ENDPOINT, FLYTE_AWS_ACCESS_KEY_ID" in found.message


def test_where_the_user_runs_helm_only_the_values_given_are_judged():
    edits = (NO_IDENTITY, {"secret_values": None})
    assert ids("aks", 1, *edits, deploy="pools") == ["task-variable-missing"]


@pytest.mark.parametrize(
    ("kind", "identity", "found"),
    [
        ("eks", "nodes", 2),
        ("eks", "arn:aws:iam::123456789012:instance-profile/n", 2),
        ("gke", "nodes", 2),
        ("gke", "default", 0),
        ("eks", "arn:aws-cn:iam::123456789012:role/a/b", 0),
        ("eks", Deferred(), 0),
    ],
)
def test_a_node_identity_has_its_clouds_form(kind, identity, found):
    data = fleet(kind, cluster={"node_identity": identity})
    data["pools"]["gpu"]["node_identity"] = identity
    places = [(one.id, one.where.key) for one in assessed(data).findings]
    keys = ["cluster.node_identity", "pools.gpu.node_identity"]
    assert places == [("node-identity-malformed", key) for key in keys[:found]]


@pytest.mark.parametrize(("kind", "name"), [("containers", "default"), ("initContainers", "default-init")])
def test_a_mount_needs_its_volume(kind, name):
    def errors(volume):
        container = {"name": name, "volumeMounts": [{"name": "shm", "mountPath": "/dev/shm"}]}
        template = {kind: [container], "volumes": [{"name": volume, "emptyDir": {}}]}
        return [(one.severity, one.fix, one.where.key) for one in findings("gke", 1, {"pod_template": template})]

    assert errors("dshm") == [("error", "Did you mean dshm?", f"flyte.pod_template.{kind}[0].volumeMounts[0]")]
    assert not errors("shm")


@pytest.mark.parametrize("path", sorted(ROOT.glob("stacks/Pulumi.*-*.yaml")), ids=lambda path: path.name)
def test_a_shipped_stack_lacks_only_its_password_and_check_says_how_to_set_it(path):
    assessment = assess(load_stack(path))
    key = ".".join(DATABASE[assessment.plan.declaration.flyte_version.major])
    text = as_text(check_report(assessment))
    assert not assessment.findings
    assert f"pulumi config set --secret --path 'flyte-fleet:flyte.secret_values.{key}.password'" in text
    assert text.rstrip().endswith("The database's password is still to be set.")


def test_once_the_password_is_set_nothing_is_left_to_do(tmp_path):
    flyte = working_flyte("gke", 1) | {"secret_values": password(1, {"secure": "v1:abc"})}
    report = check_report(assess(load_stack(write_stack(tmp_path, fleet(flyte=flyte, deploy="all")))))
    assert report.verdict == "The check passes."


def test_in_an_update_a_blank_password_is_missing(tmp_path, monkeypatch):
    data = fleet(flyte=working_flyte("gke", 1) | {"secret_values": password(1, "")}, deploy="all")
    write_stack(tmp_path, data)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(config, "_engine_config", lambda: data)
    monkeypatch.setattr(config.pulumi, "get_stack", lambda: "test")
    [found] = assess(declare(config.read_config(is_needed=True).source, tmp_path)).findings
    assert (found.id, found.where.file) == ("no-database-password", "Pulumi.test.yaml")


@pytest.mark.slow
def test_values_of_any_shape_give_findings_and_no_traceback():
    rng = random.Random(11)
    paths = [ENV, PREFIX, ACCOUNT, (*S3, "authType"), (*TEMPLATES, "a.yaml"), (*DATABASE[2], "options")]
    paths += [(*STORAGE, key) for key in ("provider", "metadataContainer", "userDataContainer")]
    paths += [(*STORAGE, "providerConfig", "azure", "account"), (*INLINE, "storage", "enable-multicontainer")]
    paths += [("deployment", "extraEnvVars"), ("serviceAccount", "annotations"), ("service", "ports", "http")]
    paths += [("rbac", "extraRules"), ("nameOverride",), (*INLINE_K8S, "default-labels")]
    plugins = ("enabled_plugins", "tasks", "task-plugins")
    paths += [(*plugins, "enabled-plugins"), (*plugins, "default-for-task-types")]
    junk = [None, "", "x", "{{ .Values.x }}", "{{", 7, 1.5, True, [], ["x", None], [{"a": []}], {"a": {"b": 1}}]
    for _ in range(300):
        path, home = rng.choice(paths), rng.choice(("values", "values", "secret_values"))
        edit = {home: nested(path[: rng.randint(max(len(path) - 2, 1), len(path))], rng.choice(junk))}
        try:
            findings(rng.choice(KINDS), rng.choice((1, 2)), edit, rng.choice((NO_IDENTITY, {"plugins": ["ray"]})))
        except FleetError as error:
            assert all(one.fix for one in error.findings)  # noqa: PT017
