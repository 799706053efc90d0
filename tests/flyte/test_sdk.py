import pytest

from flyte_fleet.flyte.sdk import BUILT_IN_DEVICES, can_name, sent_device, sent_spellings, task_imports, task_line
from flyte_fleet.flyte.task import Rejected, Task, TaskResources
from flyte_fleet.kube.quantity import Quantity
from tests.flyte.support import pod, version

V1, V2 = version("1.16.8"), version("2.0.42")
ONE = TaskResources(gpus=1)


@pytest.mark.parametrize(
    ("name", "on_1", "on_2"),
    [
        ("l4", "nvidia-l4", "nvidia-l4"),
        ("A100_80GB", "nvidia-a100-80gb", "nvidia-a100-80gb"),
        ("a100_80g", "nvidia-a100-80gb", "nvidia-a100-80gb"),
        ("H100", "nvidia-h100", "nvidia-tesla-h100"),
        ("b200", "nvidia-b200", "B200"),
        ("K80", "nvidia-tesla-k80", "nvidia-tesla-k80"),
        ("My-Card", "My-Card", "My-Card"),
    ],
)
def test_the_string_that_is_sent(name, on_1, on_2):
    assert (sent_device(name, V1), sent_device(name, V2)) == (on_1, on_2)


def test_h100_has_had_two_spellings():
    assert set(sent_spellings("h100")) == {"H100", "nvidia-tesla-h100"}
    assert BUILT_IN_DEVICES["H100"] == "nvidia-h100"


def test_which_partitions_can_be_named():
    asked = [("H100", None), ("H100", "1g.10gb"), ("A100", "unpartitioned"), ("A100", "9g.9gb"), ("B200", "1g.23gb")]
    assert [can_name(*pair, V1) for pair in asked] == [True, False, True, False, False]
    assert [can_name(*pair, V2) for pair in asked] == [True, True, False, False, True]


@pytest.mark.parametrize(
    ("flyte", "task", "advice"),
    [
        ("1.16.8", Task(ONE, accelerator="H100", partition="1g.10gb"), "name a PodTemplate"),
        ("1.16.8", Task(ONE, accelerator="A100", partition="2g.20gb"), "write 1g.5gb, 2g.10gb"),
        ("1.16.8", Task(ONE, partition="1g.5gb"), "name the accelerator"),
        ("2.0.42", Task(limits=ONE), "give the count as the request"),
        ("2.0.42", Task(limits=TaskResources(cpu=Quantity.parse(1))), "give a request for cpu"),
        ("2.0.42", Task(limits=TaskResources(ephemeral_storage=Quantity.parse(1))), "give the size as the request"),
        ("2.0.42", Task(accelerator="L4"), "set gpus"),
        ("2.0.42", Task(ONE, accelerator="A100", partition="unpartitioned"), "leave the partition out"),
        ("2.0.42", Task(pod_template_name="a", node_selector={"b": "c"}), "into the named PodTemplate"),
    ],
)
def test_what_the_sdk_cannot_say_comes_with_advice(flyte, task, advice):
    with pytest.raises(Rejected, match=advice) as caught:
        pod({}, flyte, task)
    assert caught.value.stage == "sdk"


def test_the_line_to_paste():
    task = Task(TaskResources(gpus=4), accelerator="l4", pod_template_name="h100")
    assert task_line(task, V1) == '@task(requests=Resources(gpu="4"), accelerator=L4, pod_template_name="h100")'
    assert task_line(task, V2) == (
        'flyte.TaskEnvironment(name="tasks", resources=flyte.Resources(gpu="L4:4"), pod_template="h100")'
    )
    assert task_line(Task(), V1) == "@task"


def test_lines_for_older_servers_use_no_constant_that_their_flytekit_lacks():
    assert 'GPUAccelerator("nvidia-h100")' in task_line(Task(ONE, accelerator="H100"), version("1.15.3"))
    assert "H100" not in task_imports(version("1.15.3"))
    assert "accelerator=H100" in task_line(Task(ONE, accelerator="H100"), version("1.16.0"))
