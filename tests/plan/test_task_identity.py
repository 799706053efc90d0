"""`flyte.task_identity` makes the tasks' accounts, and tells tasks how to use them."""

import pytest
import yaml

from flyte_fleet.documents.document import dig, nested
from flyte_fleet.documents.dump import dump, dump_stream
from flyte_fleet.findings import FleetError
from flyte_fleet.flyte.config import load_config
from flyte_fleet.flyte.values import INLINE, INLINE_K8S, merge_values
from flyte_fleet.spec.fields import Deferred, DeferredText
from tests.support.fleets import KINDS, assessed, fleet

ANNOTATED = {
    "gke": {"iam.gke.io/gcp-service-account": "tasks@ml.iam.gserviceaccount.com"},
    "eks": {"eks.amazonaws.com/role-arn": "arn:aws:iam::123456789012:role/tasks"},
    "aks": {"azure.workload.identity/client-id": "12345678-0000-4000-8000-00000000000a"},
}
AZURE = {"configuration": {"storage": {"provider": "azure", "providerConfig": {"azure": {"account": "acme"}}}}}
TEMPLATES = ("clusterResourceTemplates", "inline")
NAMESPACE = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: {{ namespace }}\n"


def planned(kind="eks", major=1, **flyte):
    [identity] = ANNOTATED[kind].values()
    return assessed(fleet(kind, major, flyte={"task_identity": identity, **flyte})).plan


def applied(plan):
    """What Flyte 1 makes in a task namespace, in its order."""
    texts = sorted(dig(plan.installation.values, *TEMPLATES).items())
    return [yaml.safe_load(text.replace("{{ namespace }}", "ml-dev")) for _, text in texts]


def config(plan):
    return load_config(plan.installation.values, plan.declaration.flyte_version)


def variables(plan):
    return merge_values(*dig(plan.installation.values, *INLINE_K8S, "default-env-vars"))


@pytest.mark.parametrize("kind", KINDS)
def test_flyte_1_makes_each_namespace_and_then_annotates_its_default_account(kind):
    plan = planned(kind)
    namespace, account = applied(plan)
    assert (namespace["kind"], namespace["metadata"]) == ("Namespace", {"name": "ml-dev"})
    assert account["kind"] == "ServiceAccount"
    assert account["metadata"] == {"name": "default", "namespace": "ml-dev", "annotations": ANNOTATED[kind]}
    assert plan.overlay["rbac"]["extraRules"][0]["resources"] == ["serviceaccounts"]
    assert not plan.task_accounts


@pytest.mark.parametrize("kind", KINDS)
def test_flyte_2_runs_tasks_as_an_account_that_the_fleet_makes(kind):
    plan = planned(kind, 2, namespace="ml")
    [account] = plan.task_accounts
    assert account["metadata"] == {"name": "flyte-tasks", "namespace": "ml", "annotations": ANNOTATED[kind]}
    assert config(plan).service_account == "flyte-tasks"
    assert account in plan.manifests


@pytest.mark.parametrize("major", [1, 2])
def test_only_azure_labels_task_pods_and_the_users_labels_stay(major):
    values = nested((*INLINE_K8S, "default-labels"), {"team": "ml"})
    assert config(planned("aks", major, values=values)).labels == {"team": "ml", "azure.workload.identity/use": "true"}
    assert config(planned("eks", major, values=values)).labels == {"team": "ml"}


def test_the_users_templates_and_rules_stay():
    rule = {"apiGroups": [""], "resources": ["limitranges"], "verbs": ["get"]}
    plan = planned(values=nested(TEMPLATES, {"ns.yaml": NAMESPACE}) | {"rbac": {"extraRules": [rule]}})
    assert [made["kind"] for made in applied(plan)] == ["Namespace", "ServiceAccount"]
    assert [one["resources"] for one in plan.overlay["rbac"]["extraRules"]] == [["limitranges"], ["serviceaccounts"]]


def test_the_accounts_that_the_user_names_are_the_ones_made():
    template = {"serviceAccountName": "b"}
    first = planned(values=nested((*INLINE, "flyteadmin", "k8sServiceAccount"), "a"), pod_template=template)
    assert [made["metadata"]["name"] for made in applied(first)[1:]] == ["a", "b"]
    second = planned(major=2, values=nested((*INLINE, "executor", "defaultk8sserviceaccount"), "a"))
    assert [made["metadata"]["name"] for made in second.task_accounts] == ["a"] == [config(second).service_account]
    third = planned(major=2, pod_template=template)
    assert [made["metadata"]["name"] for made in third.task_accounts] == ["b"] == [config(third).service_account]


@pytest.mark.parametrize("major", [1, 2])
def test_a_secret_reaches_only_the_release_and_the_accounts(major):
    secret = Deferred("hunter2")
    plan = planned(major=major, task_identity=secret)
    assert "hunter2" not in dump(plan.overlay) + dump_stream(plan.manifests) + repr(plan)
    if major == 1:
        [text] = [one for one in dig(plan.release_overlay, *TEMPLATES).values() if isinstance(one, DeferredText)]
        joined = "".join(part.value if part is secret else part for part in text.parts)
        account = yaml.safe_load(joined)
        assert account["metadata"]["annotations"] == {"eks.amazonaws.com/role-arn": "hunter2"}
    else:
        assert plan.task_accounts[0]["metadata"]["annotations"] == {"eks.amazonaws.com/role-arn": secret}


def test_azure_tasks_learn_the_storage_account_and_on_flyte_2_still_find_the_server():
    assert variables(planned("aks", values=AZURE)) == {"AZURE_STORAGE_ACCOUNT_NAME": "acme"}
    mine = nested((*INLINE_K8S, "default-env-vars"), [{"MINE": "1"}, {"_U_INSECURE": "false"}])
    assert variables(planned("aks", 2, release="ml", namespace="ops", values=merge_values(AZURE, mine))) == {
        "AZURE_STORAGE_ACCOUNT_NAME": "acme",
        "MINE": "1",
        "_U_EP_OVERRIDE": "ml-flyte-binary-http.ops:8090",
        "_U_INSECURE": "false",
        "_U_USE_ACTIONS": "1",
    }


@pytest.mark.parametrize(("data", "written", "wanted"), [("b", None, True), ("a", None, None), ("b", False, False)])
def test_two_buckets_switch_multicontainer_on_unless_the_user_has_chosen(data, written, wanted):
    path = (*INLINE, "storage", "enable-multicontainer")
    buckets = nested(("configuration", "storage"), {"metadataContainer": "a", "userDataContainer": data})
    plan = planned(values=merge_values(buckets, {} if written is None else nested(path, written)))
    assert dig(plan.installation.values, *path) is wanted


@pytest.mark.parametrize("major", [1, 2])
def test_the_overlay_given_back_as_values_changes_nothing(major):
    first = planned("aks", major, values=AZURE, plugins=["ray"])
    again = planned("aks", major, values=merge_values(AZURE, first.overlay), plugins=["ray"])
    assert again.installation.values == first.installation.values


OTHER_ROLE = "kind: ServiceAccount\nmetadata: {name: default, annotations: {eks.amazonaws.com/role-arn: other}}"
ACCOUNT = (*INLINE, "executor", "defaultK8sServiceAccount")


@pytest.mark.parametrize(
    ("kind", "major", "flyte", "said"),
    [
        ("eks", 1, {"task_identity": "tasks"}, "an IAM role's ARN"),
        ("gke", 2, {"task_identity": "arn:aws:iam::123456789012:role/tasks"}, "service account's email"),
        ("aks", 1, {"task_identity": "a: b"}, "client id"),
        ("eks", 1, {"values": nested(TEMPLATES, {"sa.yaml": OTHER_ROLE})}, "and so does flyte.task_identity"),
        ("eks", 1, {"values": {"clusterResourceTemplates": {"externalConfigMap": "x"}}}, "does not apply the template"),
        ("eks", 1, {"secret_values": {"rbac": {"extraRules": [{"verbs": ["get"]}]}}}, "cannot be a secret"),
        ("eks", 1, {"values": {"rbac": "yes"}}, "must be a map"),
        ("eks", 2, {"values": nested(ACCOUNT, "flyte-binary")}, "the account of Flyte's server"),
        ("eks", 2, {"secret_values": nested(ACCOUNT, "x")}, "cannot read a service account's name"),
        ("aks", 2, {"values": nested((*INLINE_K8S, "default-labels"), [{"azure.workload.identity/use": 0}])}, "label"),
    ],
)
def test_what_would_defeat_the_identity_is_refused(kind, major, flyte, said):
    with pytest.raises(FleetError, match=said):
        planned(kind, major, **flyte)
