import random

import pytest

from flyte_fleet.kube.nodes import Node
from flyte_fleet.kube.pods import Demands, pod_requests
from flyte_fleet.kube.scheduling import NodeIndex, filter_failures
from flyte_fleet.kube.selectors import REQUIRED
from flyte_fleet.kube.taints import EFFECTS, Taint, Toleration
from flyte_fleet.kube.validation import pod_problem


def container(cpu, **more):
    return {"resources": {"requests": {"cpu": cpu}}, **more}


def requiring(*terms):
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}}


@pytest.mark.parametrize(
    ("toleration", "tolerates"),
    [
        (Toleration("a", "Equal", "1", "NoSchedule"), True),
        (Toleration("a", "", "1"), True),
        (Toleration("a", "Exists"), True),
        (Toleration("", "Exists"), True),
        (Toleration("a", "Equal", "2"), False),
        (Toleration("a", "Exists", "", "NoExecute"), False),
        (Toleration("b", "Exists"), False),
    ],
)
def test_tolerations(toleration, tolerates):
    assert toleration.tolerates(Taint("a", "1")) is tolerates


@pytest.mark.parametrize(
    ("inits", "millis"),
    [
        ([], 3000),
        ([container(5)], 5000),
        ([container(1, restartPolicy="Always"), container(5)], 6000),
        ([container(5), container(1, restartPolicy="Always")], 5000),
        ([container(4, restartPolicy="Always")], 7000),
    ],
)
def test_a_pods_request_counts_sidecars_and_init_containers(inits, millis):
    assert pod_requests({"containers": [container(1), container(2)], "initContainers": inits}) == {"cpu": millis}


def test_a_limit_alone_is_the_request():
    assert pod_requests({"containers": [{"resources": {"limits": {"nvidia.com/gpu": 2}}}]}) == {"nvidia.com/gpu": 2}


def test_every_reason_is_given():
    node = Node("n", {"a": "1"}, (Taint("t"), Taint("soft", "", "PreferNoSchedule")), {"cpu": 1000}, {})
    found = filter_failures(Demands.of({"nodeSelector": {"a": "2"}, "containers": [container(2)]}), node)
    assert [refusal.message for refusal in found] == [
        "the pod does not tolerate the taint t:NoSchedule",
        "the pod needs a=2, and the node has a=1",
        "the pod asks for 2 cpu, and the node offers 1",
    ]


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"tolerations": [{"key": "a", "operator": "exists"}]}, "not a toleration operator"),
        ({"tolerations": [{"key": "a", "operator": "Exists", "value": "1"}]}, "both Exists and a value"),
        ({"nodeSelector": {"a": "T4 shared"}}, "may hold only"),
        (requiring({"matchExpressions": [{"key": "a", "operator": "Equal", "values": ["1"]}]}), "not a node selector"),
        ({"containers": [{"resources": {"requests": {"nvidia.com/gpu": 1}}}]}, "must equal its limit"),
    ],
)
def test_what_the_api_server_refuses(spec, words):
    assert words in pod_problem(spec, Demands.of(spec))


def test_the_index_agrees_with_the_plain_rules():
    rng = random.Random(1)

    def labels():
        return {key: rng.choice("123") for key in rng.sample("abc", rng.randint(0, 3))}

    def rule():
        operator = rng.choice(("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"))
        return {"key": rng.choice("abc"), "operator": operator, "values": rng.choices("123", k=rng.randint(1, 2))}

    nodes = [
        Node(
            f"n{i}",
            labels(),
            tuple(Taint(*pair, rng.choice(EFFECTS)) for pair in labels().items()),
            {"cpu": i * 100},
            {},
        )
        for i in range(60)
    ]
    index, taken = NodeIndex(nodes), 0
    for _ in range(500):
        terms = [{"matchExpressions": [rule() for _ in range(rng.randint(0, 2))]} for _ in range(rng.randint(1, 2))]
        terms += [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n59"]}]}] * rng.randint(0, 1)
        demands = Demands.of(
            {
                "containers": [container(rng.randint(0, 6))],
                "nodeSelector": labels() if rng.random() < 0.3 else {},
                "tolerations": [
                    {"key": key, "operator": rng.choice(("Exists", "Equal")), "value": value}
                    for key, value in labels().items()
                ],
                **(requiring(*terms) if rng.random() < 0.7 else {}),
            }
        )
        expected = [at for at, node in enumerate(nodes) if not filter_failures(demands, node)]
        assert list(index.feasible(demands)) == expected
        taken += len(expected)
    assert taken > 1000
