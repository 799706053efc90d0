"""Nodes, manifests and pods in each form that kubectl and its users give them."""

import copy
import json

import pytest
import yaml

from flyte_fleet.admission.policy import read_table
from flyte_fleet.clouds.listing import kind_of, pool_of
from flyte_fleet.documents.dump import dump, dump_stream
from flyte_fleet.documents.limits import MAX_OBJECT_CHARACTERS
from flyte_fleet.findings import FleetError
from flyte_fleet.kube.nodes import CORDONED, Node
from flyte_fleet.live.listings import read_manifests, read_nodes, read_pod
from tests.commands.adopt.support import node
from tests.support.fleets import assessed, fleet

IMAGES = [{"names": ["example.com/trainer:1"], "sizeBytes": 1}]
NODES = [node("gke", "cpu", "n2-standard-8"), node("gke", "l4", "g2-standard-8", taints=["nvidia.com/gpu=present"])]
for made in NODES:
    made["status"]["images"] = IMAGES
LIST = {"apiVersion": "v1", "items": NODES, "kind": "List", "metadata": {"resourceVersion": ""}}
POD = {"kind": "Pod", "metadata": {"name": "a"}, "spec": {"containers": [{"name": "a"}]}}


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "listing").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "listing"

    return save


def refusal(read, path):
    with pytest.raises(FleetError) as caught:
        read(path)
    return caught.value.findings[0]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(LIST, indent=4),
        json.dumps(LIST, indent="\t").replace("\n", "\r\n").encode("utf-16"),
        json.dumps(NODES).encode("utf-8-sig"),
        "\n".join(map(json.dumps, NODES)),
        "\n---\n".join(map(json.dumps, NODES)),
        json.dumps({"kind": "NodeList", "items": [{**one, "kind": None} for one in NODES]}),
        json.dumps({"items": [*NODES, POD, NODES[0]]}),
        dump(LIST),
        dump(LIST) + dump(LIST),
        dump(NODES),
        dump_stream([None, *NODES, POD]),
        yaml.safe_dump(LIST),
        yaml.safe_dump(LIST, default_flow_style=True),
    ],
    ids=range(13),
)
def test_each_form_gives_the_same_nodes(saved, text):
    nodes = read_nodes(saved(text))
    assert nodes == list(map(Node.from_manifest, NODES))
    assert nodes[0].kubelet_version == "v1.36.2"


@pytest.mark.parametrize("write", [lambda data: json.dumps(data, indent=1), dump], ids=["json", "yaml"])
@pytest.mark.slow
def test_a_fault_far_into_a_long_listing_has_its_line(saved, write):
    padded = copy.deepcopy(NODES[0])
    padded["metadata"] |= {"name": "NAME", "annotations": {"note": "x" * (MAX_OBJECT_CHARACTERS // 8)}}
    items = [json.loads(json.dumps(padded).replace("NAME", f"n{number}")) for number in range(30)]
    assert len(read_nodes(saved(write({"items": items})))) == 30
    text = write({"items": [*items, "oops"]})
    found = refusal(read_nodes, saved(text))
    assert (found.where.line, found.where.path) == (text[: text.index("oops")].count("\n") + 1, ("items", 30))


def test_unquoted_labels_are_read_as_spelt_and_a_cordon_is_a_taint(saved):
    text = "kind: Node\nmetadata: {name: a, labels: {v: 1.10, gpu: true}}\nspec: {unschedulable: true}\n"
    (one,) = read_nodes(saved(text + "status: {capacity: {cpu: 4}}"))
    assert (one.labels, one.taints, one.allocatable) == ({"v": "1.10", "gpu": "true"}, (CORDONED,), {"cpu": 4000})


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("NAME    STATUS   ROLES    AGE   VERSION\nnode-1  Ready    <none>   2d    v1.36.2\n", "table"),
        ("$ kubectl get nodes\nNAME    STATUS   ROLES\n", "table"),
        ("node-1   Ready,SchedulingDisabled   <none>   2d   v1.36.2\n", "table"),
        ("Name:               node-1\nRoles:              <none>\n", "describe"),
        ("No resources found\n", "message from kubectl"),
        ("", "no nodes"),
        ('{"kind": "List", "items": []}', "no nodes"),
        (json.dumps(POD), "only objects of the kind Pod"),
        ("configuration: {inline: {}}\n", "not a Kubernetes object"),
    ],
)
def test_what_is_not_a_listing_gets_the_command_to_run(saved, text, says):
    found = refusal(read_nodes, saved(text))
    assert (says in found.message, "kubectl get nodes -o json" in found.fix) == (True, True)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (json.dumps(LIST)[:-200], "cut short"),
        (json.dumps(LIST, indent=1).replace('"metadata"', "\u201cmetadata\u201d"), "curly quotes"),
        (dump(LIST).replace("nvidia.com/gpu:", "<http://nvidia.com/gpu|nvidia.com/gpu>:"), "Slack"),
        (dump(NODES[0]).replace("  ", "\u00a0\u00a0"), "non-breaking space"),
        (dump(NODES[0]) + dump(NODES[1]), "written twice"),
        (dump_stream([NODES[0], NODES[0] | {"spec": {"unschedulable": True}}]), "listed twice"),
        (dump(NODES[0] | {"status": {"capacity": {"memory": "16GB"}}}), "write 16Gi"),
        (dump([NODES[0], NODES[1] | {"kind": "node"}]), "the kind 'node'"),
        (dump(NODES[0] | {"status": {}}), "no status.allocatable"),
        (dump(NODES[0] | {"spec": {"taints": ["a=b:NoSchedule"]}}), "list of taints"),
        (dump(NODES[0] | {"spec": {"taints": [{"key": "a", "effect": "NO_SCHEDULE"}]}}), "the effect NoSchedule"),
        (dump(NODES[0] | {"metadata": {"name": "a", "labels": ["b"]}}), "must be a map"),
    ],
    ids=range(12),
)
def test_a_faulty_listing_is_refused_at_a_line(saved, text, says):
    found = refusal(read_nodes, saved(text))
    assert (says in found.message, bool(found.where.line)) == (True, True), found


@pytest.mark.parametrize(
    ("name", "labels", "kind", "pool"),
    [
        ("gke-ml-a", {"cloud.google.com/gke-nodepool": "a"}, "gke", "a"),
        ("gk3-ml-a", {"cloud.google.com/gke-nodepool": "a"}, "gke-autopilot", "a"),
        ("ip-1", {"alpha.eksctl.io/nodegroup-name": "b", "eks.amazonaws.com/nodegroup": "a"}, "eks", "a"),
        ("ip-1", {"alpha.eksctl.io/nodegroup-name": "a"}, "eks", "a"),
        ("ip-1", {"karpenter.sh/nodepool": "a", "karpenter.k8s.aws/instance-size": "large"}, "eks", "a"),
        ("aks-a", {"kubernetes.azure.com/agentpool": "a"}, "aks", "a"),
        ("worker", {"kubernetes.io/os": "linux"}, None, None),
    ],
)
def test_nodes_tell_their_cluster_and_pool(name, labels, kind, pool):
    one = Node(name, labels, (), {}, {})
    assert (kind_of([one]), pool_of(one)) == (kind, pool)


@pytest.mark.parametrize("kind", ["eks", "gke-autopilot"])
def test_rendered_manifests_are_read_back_and_an_edited_table_is_refused(saved, kind):
    pools = {"l4": {"accelerator": "L4"}} if kind == "gke-autopilot" else None
    manifests = list(assessed(fleet(kind, pools=pools)).plan.manifests)
    for text in (dump_stream(manifests), json.dumps({"items": manifests})):
        assert read_manifests(saved(text)) == manifests
    assert read_table(manifests)
    rooms = next(one for one in manifests[-2]["spec"]["variables"] if one["name"] == "rooms")
    for edit in ("[]", "7", '[["a"]]'):
        rooms["expression"] = edit
        assert "table was edited" in refusal(read_manifests, saved(dump_stream(manifests))).message


@pytest.mark.parametrize(
    ("manifest", "says"),
    [
        ({"kind": "PodTemplate", "metadata": {"name": "a"}, "template": {"spec": {"tolerations": "all"}}}, "a list"),
        ({"kind": "DaemonSet", "metadata": {"name": "a"}, "spec": {}}, "no containers"),
        ({"kind": "PodTemplate"}, "no name"),
        ({"metadata": {"name": "a"}}, "no kind"),
    ],
)
def test_a_manifest_of_the_wrong_shape_is_refused(saved, manifest, says):
    assert says in refusal(read_manifests, saved(dump(manifest))).message


def test_one_pod_is_read_without_its_nulls(saved):
    with_nulls = POD | {"spec": POD["spec"] | {"affinity": None, "tolerations": [None]}}
    assert read_pod(saved(json.dumps({"items": [with_nulls]})))["spec"] == POD["spec"] | {"tolerations": []}
    assert "2 Pods" in refusal(read_pod, saved(dump_stream([POD, POD]))).message
    assert "no Pods" in refusal(read_pod, saved(dump(NODES[0]))).message
