"""Whatever the values hold, the answer is a pod or a rejection."""

import json
import random

import pytest

from flyte_fleet.documents.document import Document, dig
from flyte_fleet.flyte.config import load_config
from flyte_fleet.flyte.options import K8S_OPTIONS
from flyte_fleet.flyte.pod import build_pod, visible_templates
from flyte_fleet.flyte.task import Rejected, Task, TaskResources
from flyte_fleet.flyte.values import layout_faults, server_pods
from flyte_fleet.kube.pods import Demands
from flyte_fleet.kube.selectors import PREFERRED, REQUIRED
from tests.flyte.support import inline, k8s, template, version

KEYS = [
    *("key", "Value", "values", "operator", "tolerationSeconds", "weight", "preference", "matchExpressions"),
    *("nodeAffinity", REQUIRED, PREFERRED, "nodeSelectorTerms", "nodeSelector", "tolerations", "affinity"),
    *("containers", "name", "resources", "limits", "defaults", "cpu", "gpu", "nvidia.com/gpu", "limits.gpu"),
    *("plugins", "k8s", "plugins.k8s", "task_resources", "NVIDIA_GPU", "pod-template", "template", "spec"),
    *("", ".", "a..B", "{{", "{{ .Values.x }}", "." * 5000),
]
SCALARS = [
    *(None, True, False, 0, -1, 2**63, 1.5, 1e300, float("inf"), float("nan")),
    *("", "a,b", "4", "16Gi", "4GB", "default", "<secret>", "{{ project }}", "{{ now }}", '{{ "\\x" }}', "\0İ"),
]
TASKS = [Task(), Task(TaskResources(gpus=1), accelerator="A100", partition="1g.5gb", interruptible=True)]


def junk(rng, depth=4):
    kind = rng.randrange(4 if depth else 1)
    if kind == 0:
        return rng.choice(SCALARS)
    items = [junk(rng, depth - 1) for _ in range(rng.randrange(3))]
    return items if kind == 1 else {rng.choice(KEYS): item for item in items}


def junk_values(rng):
    options = {rng.choice(list(K8S_OPTIONS)): junk(rng) for _ in range(rng.randrange(3))}
    elsewhere = {key: junk(rng) for key in ("configuration", "console", "flyte-core-components", "flyteconnector")}
    resources = {"task_resources": {"limits": {rng.choice(("cpu", "gpu")): junk(rng, 1)}}}
    return rng.choice([k8s(options), k8s(options), inline(junk(rng)), inline(resources), elsewhere])


@pytest.mark.parametrize("flyte", ["1.13.2", "1.16.8", "2.0.29", "2.0.43"])
def test_junk_gives_a_pod_or_a_rejection(flyte):
    rng = random.Random(flyte)
    pods = rejections = 0
    for _ in range(1000):
        values = junk_values(rng)
        layout_faults(Document(values), version(flyte))
        try:
            config = load_config(values, version(flyte))
            server_pods(values, version(flyte))
        except Rejected as error:
            rejections += 1
            path = error.path
        else:
            templates = visible_templates(config, [template(junk(rng)), junk(rng)])
            for task in (*TASKS, Task(pod_template_name="base")):
                try:
                    spec = build_pod(config, task, templates)["spec"]
                except Rejected:
                    continue
                Demands.of(json.loads(json.dumps(spec)))
                pods += 1
            continue
        assert dig(values, *path[:2]) is not None
    assert min(pods, rejections) > 200
