"""The table of devices, and every kind of task line, against the installed flytekit and flyte."""

from itertools import product

import pytest

from flyte_fleet.flyte.devices import DEVICES, NVIDIA, find_device
from flyte_fleet.flyte.sdk import can_name, check_task, sent_device, task_imports, task_line
from flyte_fleet.flyte.task import UNPARTITIONED, Rejected, Task, TaskResources
from flyte_fleet.flyte.versions import FlyteVersion
from flyte_fleet.kube.quantity import Quantity
from flyte_fleet.kube.taints import Toleration
from tests.flyte.real_sdks import ask_sdk

pytestmark = pytest.mark.slow

VERSIONS = {1: [FlyteVersion(1, 16, 8), FlyteVersion(1, 13, 2)], 2: [FlyteVersion(2, 0, 42)]}
AWKWARD = "a\"b'c\\d\n{e}) # é \U0001f600"
OWN_DEVICES = ("nvidia-l4-shared", "nvidia-tesla-a100", "A100G", "a100 80g", AWKWARD)
# Lines that the model says cannot be written.
IMPOSSIBLE = {
    1: ["@task(accelerator=H100.partition_1g_10gb)", "@task(accelerator=A100.partition_1g_10gb)"],
    2: [
        f'flyte.TaskEnvironment(name="tasks", resources=flyte.Resources({arguments}))'
        for arguments in (
            'gpu=flyte.GPU("A100", 1, "1g.10gb")',
            'gpu=flyte.GPU("L4 shared", 1, "1g.5gb")',
            'gpu=flyte.GPU("L4", 0)',
            "gpu=(1, 2)",
            'cpu=(None, "2")',
            'disk=("1Gi", "2Gi")',
        )
    ],
}


def all_tasks():
    q = Quantity.parse
    names = {name for device in DEVICES for name in (device.flytekit, device.flyte) if name}
    for name in (*sorted(names), *OWN_DEVICES):
        for count in (1, 2, 3, 8, 16):
            yield Task(TaskResources(count), accelerator=name.lower() if count == 3 else name)
        device = find_device(name)
        for partition in dict.fromkeys((*(device.partitions if device else ()), "1g.5gb", UNPARTITIONED)):
            yield Task(TaskResources(1), accelerator=name, partition=partition)
    requests = (TaskResources(), TaskResources(0), TaskResources(4, q("1.5"), q("16Gi"), q("100G")))
    limits = (TaskResources(), TaskResources(None, q("8"), q("32Gi")), TaskResources(4, None, None, q("200G")))
    tolerations = (Toleration("a", "Equal", AWKWARD, "NoExecute", 0), Toleration(operator="Exists"))
    inline = (({}, ()), ({"example.com/Team": AWKWARD}, ()), ({}, tolerations))
    for request, limit, spot, name, own in product(requests, limits, (False, True), (None, AWKWARD), inline):
        yield Task(request, limit, None, None, spot, name, *own)


def is_expressible(task, version):
    try:
        check_task(task, version)
    except Rejected:
        return False
    return True


def amounts(wanted, version):
    # The Flyte 2 SDK leaves out a count of zero.
    gpus = wanted.gpus if version.major == 1 else wanted.gpus or None
    named = {"cpu": wanted.cpu, "memory": wanted.memory, "gpu": gpus, "ephemeral-storage": wanted.ephemeral_storage}
    return {name: str(amount) for name, amount in named.items() if amount is not None}


def assumed(task, version):
    device = find_device(task.accelerator or "")
    return {
        "requests": amounts(task.requests, version),
        "limits": amounts(task.limits, version),
        "device": task.accelerator and sent_device(task.accelerator, version),
        "partition": task.partition,
        "device_class": device.device_class if device and version.major == 2 else NVIDIA,
        "interruptible": task.interruptible,
        "pod_template_name": task.pod_template_name,
        "node_selector": task.node_selector,
        "tolerations": [toleration.manifest() for toleration in task.tolerations],
    }


@pytest.fixture(scope="module", params=VERSIONS)
def asked(request, tmp_path_factory):
    major = request.param
    cases = [(task, version) for version in VERSIONS[major] for task in all_tasks() if is_expressible(task, version)]
    jobs = [(task_imports(version), task_line(task, version)) for task, version in cases]
    jobs += [(task_imports(version, [task]), task_line(task, version)) for task, version in cases]
    impossible = [(task_imports(VERSIONS[major][0]), line) for line in IMPOSSIBLE[major]]
    reply = ask_sdk(major, jobs + impossible, tmp_path_factory.mktemp("home"))
    return major, reply["devices"], zip(cases * 2, reply["answers"], strict=False), reply["answers"][len(jobs) :]


def test_names_and_partitions_are_the_sdks(asked):
    major, real, _, _ = asked
    named = {device.flytekit if major == 1 else device.flyte: device for device in DEVICES}
    named.pop(None)
    assert real == {
        name: sorted(part for part in device.partitions if can_name(name, part, VERSIONS[major][0]))
        for name, device in named.items()
    }


def test_each_line_serialises_to_what_the_model_assumes(asked):
    answers = list(asked[2])
    assert len(answers) > 600
    for (task, version), answer in answers:
        assert answer == assumed(task, version), task_line(task, version)


def test_the_sdk_refuses_what_the_model_says_it_cannot_express(asked):
    major, _, _, refusals = asked
    assert [list(answer) for answer in refusals] == [["error"]] * len(IMPOSSIBLE[major])
