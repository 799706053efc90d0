"""The model against what Flyte's own code answered."""

import json
import re
from pathlib import Path

import pytest

from flyte_fleet.documents.document import dig
from flyte_fleet.documents.files import parse_values
from flyte_fleet.flyte.config import load_config
from flyte_fleet.flyte.pod import build_pod, visible_templates
from flyte_fleet.flyte.task import Rejected, Task, TaskResources
from flyte_fleet.flyte.values import merge_values
from flyte_fleet.flyte.versions import FlyteVersion
from flyte_fleet.kube.quantity import Quantity
from flyte_fleet.kube.taints import Toleration

ANSWERS = Path(__file__).parents[1] / "recorded" / "flyte-answers"
CASES = [json.loads(line) for file in sorted(ANSWERS.glob("*.jsonl")) for line in file.read_text().splitlines()]


def cases(outcome):
    chosen = [case for case in CASES if case["expect"].get("rejected", "pod") in outcome]
    return pytest.mark.parametrize("case", chosen, ids=[f"{case['flyte']}-{case['id']}" for case in chosen])


def resources(keys):
    amounts = {name: Quantity.parse(keys[name]) for name in ("cpu", "memory", "ephemeral_storage") if name in keys}
    return TaskResources(keys.get("gpus"), **amounts)


def values_of(case):
    return merge_values(*(document.data for document in parse_values(case["values"] or "{}", "values.yaml")))


def pod_of(case):
    keys = case["task"]
    task = Task(
        resources(keys),
        resources(keys.get("limits", {})),
        keys.get("accelerator"),
        keys.get("partition"),
        keys.get("interruptible", False),
        keys.get("pod_template_name"),
        keys.get("node_selector", {}),
        tuple(map(Toleration.from_manifest, keys.get("tolerations", ()))),
    )
    config = load_config(values_of(case), FlyteVersion.parse(case["flyte"]))
    return build_pod(config, task, visible_templates(config, case["manifests"]))


def comparable(pod):
    tolerations = sorted({json.dumps(toleration, sort_keys=True) for toleration in pod.get("tolerations", ())})
    return {key: pod.get(key) for key in ("nodeSelector", "affinity", "resources")} | {"tolerations": tolerations}


def test_no_answer_is_missing():
    assert len(CASES) == 821


@cases({"pod"})
def test_builds_the_same_pod(case):
    spec = pod_of(case)["spec"]
    assert comparable(spec | {"resources": spec["containers"][0]["resources"]}) == comparable(case["expect"]["pod"])


@cases({"registration", "launch"})
def test_refuses_the_task_in_the_same_words(case):
    with pytest.raises(Rejected) as caught:
        pod_of(case)
    assert caught.value.stage == case["expect"]["rejected"]
    # Flyte names one faulty resource at random, and the model names each. It lacks the task's project and name.
    messages = re.split(r"\. (?=Requested|For extended)", caught.value.message)
    without_task = [re.sub(r"(?<=for task) .*", "", text) for text in (case["expect"]["message"], *messages)]
    assert without_task[0] in without_task[1:]


@cases({"config"})
def test_refuses_the_config_at_the_same_key(case):
    with pytest.raises(Rejected) as caught:
        pod_of(case)
    assert caught.value.stage == "config"
    key = re.search(r"'([\w.-]+)", case["expect"]["message"])[1]
    assert key in caught.value.message
    assert key in ".".join(map(str, caught.value.path))
    assert dig(values_of(case), *caught.value.path) is not None
