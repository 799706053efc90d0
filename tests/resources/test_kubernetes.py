"""The way into the cluster, the manifests, and what the release is given."""

import json

import pulumi
import pytest

from flyte_fleet import FleetError
from tests.support.cloud_rules import AKS_TOKEN, AUTHORITY
from tests.support.fake_cloud import RELEASE
from tests.support.mocked import run_mocked
from tests.support.stacks import KINDS, stack
from tests.support.stand_in import SIGNATURE

PROVIDER = "pulumi:providers:kubernetes"


@pytest.fixture(autouse=True)
def elsewhere(monkeypatch, tmp_path):
    """The program runs one folder below Pulumi.yaml, as with `main:`."""
    (tmp_path / "Pulumi.yaml").write_text("name: platform\nmain: program\n")
    (tmp_path / "program").mkdir()
    monkeypatch.chdir(tmp_path / "program")
    monkeypatch.delenv("KUBECONFIG", raising=False)


def derived(kind, **cluster):
    provider = run_mocked(stack(kind, cluster=cluster)).one(PROVIDER)
    assert SIGNATURE in provider.raw_inputs["kubeconfig"]
    config = json.loads(provider.inputs["kubeconfig"])
    assert config["current-context"] == config["contexts"][0]["name"]
    return config["clusters"][0]["cluster"], config["users"][0]["user"]


def test_the_kubeconfig_comes_from_gkes_record():
    cluster, user = derived("gke")

    assert cluster == {"server": "https://ml.gke.invalid", "certificate-authority-data": AUTHORITY}
    assert user["exec"]["command"] == "gke-gcloud-auth-plugin"


def test_the_kubeconfig_comes_from_ekss_record():
    cluster, user = derived("eks", location=None)

    assert cluster == {"server": "https://ml.eks.invalid", "certificate-authority-data": AUTHORITY}
    command = " ".join([user["exec"]["command"], *user["exec"]["args"]])
    assert command == "aws eks get-token --cluster-name ml --output json --region us-east-1"


def test_the_kubeconfig_comes_from_akss_record_and_never_prompts():
    assert derived("aks") == ({"server": "https://ml.aks.invalid"}, {"token": AKS_TOKEN})
    login = derived("aks", name="ml-entra")[1]["exec"]["args"]
    assert login == ["get-token", "--login", "azurecli", "--server-id", "aks-server"]


@pytest.mark.parametrize("kind", KINDS)
def test_every_way_in_is_the_same_cluster(kind):
    ways = ({}, {"context": "prod"}, {"kubeconfig": "kube/config"}, {"kubeconfig": "kind: Config\nusers: []\n"})
    runs = [run_mocked(stack(kind, cluster=way)) for way in ways]
    _, by_context, by_path, by_text = providers = [run.one(PROVIDER).raw_inputs for run in runs]

    assert len({provider["clusterIdentifier"] for provider in providers}) == 1
    assert (by_context["context"], by_context.get("kubeconfig")) == ("prod", "")
    assert by_path["kubeconfig"] == "./../kube/config"
    assert SIGNATURE in by_text["kubeconfig"]
    objects = [each for each in runs[0].resources if each.type.startswith("kubernetes:")]
    assert objects
    assert all(f"{PROVIDER}::fleet" in each.request.provider for each in objects)


def test_a_users_pod_spec_reaches_the_cluster_as_written():
    volume = {"name": "data", "csi": {"driver": "d", "volumeAttributes": {"bucket_name": "b"}}}
    mocked = run_mocked(stack("gke", flyte={"pod_template": {"volumes": [volume]}}))

    templates = mocked.of_type("kubernetes:core/v1:PodTemplate")
    assert [each.inputs["template"]["spec"]["volumes"] for each in templates] == [[volume]] * 3


def test_the_routing_policy_keeps_its_identity_when_its_api_version_changes():
    policy = run_mocked(stack("gke")).one("kubernetes:admissionregistration.k8s.io/v1:MutatingAdmissionPolicy")

    aliases = str(policy.request.aliases) + str(policy.request.aliasURNs)
    assert "admissionregistration.k8s.io/v1beta1:MutatingAdmissionPolicy" in aliases


@pytest.mark.parametrize(
    ("chart", "expected"),
    [
        (None, ("flyte-binary", {"repo": "https://flyteorg.github.io/flyte"})),
        ("https://mirror.invalid/charts", ("flyte-binary", {"repo": "https://mirror.invalid/charts"})),
        ("https://mirror.invalid/flyte-binary-v1.16.8.tgz", ("https://mirror.invalid/flyte-binary-v1.16.8.tgz", None)),
        ("oci://mirror.invalid/charts/flyte-binary", ("oci://mirror.invalid/charts/flyte-binary", None)),
        ("charts/flyte-binary", ("./../charts/flyte-binary", None)),
    ],
)
def test_where_the_chart_comes_from(tmp_path, chart, expected):
    (tmp_path / "charts" / "flyte-binary").mkdir(parents=True)

    release = run_mocked(stack("gke", flyte={"chart": chart})).one(RELEASE)

    assert (release.inputs["chart"], release.inputs.get("repositoryOpts")) == expected
    assert release.inputs["version"] == "v1.16.8"
    assert release.request.retainOnDelete


def test_a_missing_local_chart_is_a_fault():
    with pytest.raises(FleetError, match="there is no chart at charts/gone"):
        run_mocked(stack("gke", flyte={"chart": "charts/gone"}))


def test_adopt_imports_the_named_release():
    release = run_mocked(stack("gke", flyte={"adopt": True, "release": "ml", "namespace": "tools"})).one(RELEASE)

    assert (release.request.importId, list(release.request.ignoreChanges)) == ("tools/ml", [])


def secret_leaves(data, path=""):
    if not isinstance(data, dict):
        return {}
    if SIGNATURE in data:
        return {path[1:]: data["value"]}
    return {at: leaf for key, item in data.items() for at, leaf in secret_leaves(item, f"{path}.{key}").items()}


def released_values(secret_values):
    values = {"configuration": {"database": {"host": "db", "password": "old"}, "inline": {"hub": {"token": "t"}}}}
    return run_mocked(lambda: stack("gke", flyte={"values": values, "secret_values": secret_values()})).one(RELEASE)


def test_only_the_secret_leaves_of_the_values_are_hidden():
    release = released_values(
        lambda: {"configuration": {"database": {"password": pulumi.Output.from_input("new"), "username": "u"}}}
    )

    assert secret_leaves(release.raw_inputs["values"]) == {
        "configuration.database.password": "new",
        "configuration.database.username": "u",
        "configuration.inline.hub.token": "t",
    }


@pytest.mark.parametrize(
    "secret_values",
    [
        lambda: pulumi.Output.secret({"configuration": {"database": {"password": "new"}}}),
        lambda: pulumi.Output.secret('{"configuration": {"database": {"password": "new"}}}'),
        lambda: {"configuration": {"database": pulumi.Output.from_input({"password": "new"})}},
    ],
)
def test_an_output_that_holds_a_map_merges_like_one(secret_values):
    expected = released_values(lambda: {"configuration": {"database": {"password": "new"}}}).inputs["values"]

    release = released_values(secret_values)

    assert release.inputs["values"] == expected
    assert secret_leaves(release.raw_inputs["values"]).keys() & {"", "configuration.database"}


def test_a_secret_that_should_be_a_map_is_refused_unprinted():
    with pytest.raises(FleetError, match="is not a map") as caught:
        released_values(lambda: pulumi.Output.secret("hunter2: ["))

    assert "hunter2" not in str(caught.value)
