"""A real Flyte server, started by the fleet's release, runs every line that `check` prints."""

import json
import shutil
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest

from flyte_fleet.flyte.sdk import task_imports
from flyte_fleet.placement.placer import Placer
from flyte_fleet.spec.workload import WorkloadSpec
from tests.e2e.containers import TASK_IMAGE
from tests.e2e.deployment import Deployment, fleet
from tests.e2e.programs import CHART_VERSIONS
from tests.flyte.real_sdks import sdk_python
from tests.support import placement_fields
from tests.support.recorded_pods import record_pods
from tests.support.tools import TOOLS

INPUT = 7
SIZE = {"cpu": "8", "memory": "32Gi"}
# The task that the workflow `override` makes, as a workload.
OVERRIDDEN = {1: {"gpus": 4, "accelerator": "L4", **SIZE, "limits": {"gpus": 4, **SIZE}}}
OVERRIDDEN[2] = {"gpus": 4, "accelerator": "L4", **SIZE}


@dataclass(frozen=True)
class Ran:
    major: int
    deployment: Deployment
    assessment: object
    outputs: dict

    def pods_of(self, function):
        def runs_it(pod):
            container = pod["spec"]["containers"][0]
            words = [*container.get("command", ()), *container.get("args", ())]
            return any(word == function for word in words)

        return list(filter(runs_it, self.deployment.kubelet.pods))

    def printed(self):
        """Return each row of `check` with the one pod that ran its line."""
        rows = self.assessment.placements
        return [(row, *self.pods_of(f"line_{number}")) for number, row in enumerate(rows)]


def printed_module(assessment):
    """Return a Python module with a task for each printed line. Each task returns its own number times the input."""
    version, rows = assessment.plan.installation.flyte_version, assessment.placements
    parts = [task_imports(version, [row.task for row in rows]), f"IMAGE = {TASK_IMAGE!r}"]
    for number, row in enumerate(rows):
        head = row.line
        if version.major == 2:
            # Each line calls its environment "tasks", and one module needs a name for each.
            named = row.line.replace('name="tasks"', f'name="tasks_{number}", image=IMAGE')
            head = f"environment_{number} = {named}\n@environment_{number}.task"
        parts.append(f"{head}\ndef line_{number}(x: int) -> int:\n    return x * {number + 1}")
    return "\n\n".join([*parts, f"TASKS = [{', '.join(f'line_{number}' for number in range(len(rows)))}]\n"])


def launch(major, assessment, folder, kubelet):
    folder.mkdir()
    shutil.copy(Path(__file__).with_name("workflows") / f"flyte_{major}.py", folder)
    (folder / "printed.py").write_text(printed_module(assessment))
    # No credentials for the bucket: the SDK uploads and downloads through Flyte.
    environment = {"HOME": str(folder.parent / "home"), "DO_NOT_TRACK": "1", "FLYTE_DISABLE_TELEMETRY": "true"}
    environment |= {"PYTHONPYCACHEPREFIX": str(TOOLS / "bytecode"), "AWS_EC2_METADATA_DISABLED": "true"}
    command = [sdk_python(), "-c", f"import flyte_{major}; flyte_{major}.launch({INPUT})"]
    try:
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=900)
    except subprocess.TimeoutExpired:
        pytest.fail(f"The tasks did not end.\n{kubelet.logs()}")
    assert done.returncode == 0, f"{done.stderr}\n{kubelet.logs()}"
    return json.loads(done.stdout.splitlines()[-1])


@pytest.fixture(scope="module", params=CHART_VERSIONS, ids="flyte-{}".format)
def ran(request, services, tmp_path_factory):
    major, folder = request.param, tmp_path_factory.mktemp("tasks")
    with ExitStack() as cleanup:
        deployment = Deployment(folder, cleanup)
        deployment.configure(fleet(major, services.add_backends(f"tasks{major}")))
        assessment = deployment.project.assessment()
        deployment.up()
        deployment.kubelet.add_pools(assessment.plan)
        yield Ran(major, deployment, assessment, launch(major, assessment, folder / "code", deployment.kubelet))


def test_the_stack_passes_without_a_warning(ran):
    assert [str(finding) for finding in ran.assessment.findings if finding.severity != "note"] == []


def test_each_printed_line_succeeds_and_returns_its_output(ran):
    assert ran.outputs["lines"] == [INPUT * (number + 1) for number in range(len(ran.assessment.placements))]


def test_each_printed_line_is_bound_to_the_pool_that_check_named(ran):
    bound = {row.title: pod["spec"]["nodeName"] for row, pod in ran.printed()}
    assert [row.title for row, _ in ran.printed() if bound[row.title] not in row.placement.eligible] == []
    assert set(bound.values()) == set(ran.deployment.config["pools"])


def test_each_pod_equals_the_models(ran, request):
    if request.config.getoption("record"):
        record_pods(ran.deployment.config, [(row.task, pod) for row, pod in ran.printed()])
    for row, pod in ran.printed():
        assert placement_fields.of_real_pod(pod["spec"]) == placement_fields.of_model(row.placement), row.title


def test_a_task_that_only_names_the_training_pool_gets_efa_and_shared_memory(ran):
    specs = [pod["spec"] for _, pod in ran.printed() if pod["spec"]["nodeName"] == "h100"]
    assert specs
    for spec in specs:
        (container,) = spec["containers"]
        (mount,) = [each for each in container["volumeMounts"] if each["mountPath"] == "/dev/shm/"]
        assert {"name": mount["name"], "emptyDir": {"medium": "Memory"}} in spec["volumes"]
        assert (
            container["resources"]["limits"].items() >= {"vpc.amazonaws.com/efa": "32", "hugepages-2Mi": "5Gi"}.items()
        )


def test_outputs_go_through_the_bucket(ran, services):
    keys = services.keys_in(f"tasks{ran.major}-metadata")
    assert sum(key.endswith("/outputs.pb") for key in keys) >= len(ran.assessment.placements)


def test_a_map_task_runs_each_item_on_the_cpu_pool(ran):
    assert ran.outputs["mapping"] == [1, 4, INPUT * INPUT]
    assert [pod["spec"]["nodeName"] for pod in ran.pods_of("mapped")] == ["cpu"] * 3


def test_an_override_moves_a_task_to_the_four_gpu_pool(ran):
    (pod,) = ran.pods_of("overridden")
    modelled = Placer(ran.assessment.plan.installation).place(WorkloadSpec(**OVERRIDDEN[ran.major]).task())
    assert ran.outputs["override"] == INPUT + 100
    assert (pod["spec"]["nodeName"],) == modelled.eligible == ("l4-x4",)
    assert placement_fields.of_real_pod(pod["spec"]) == placement_fields.of_model(modelled)


def test_a_container_task_reads_and_writes_a_file(ran):
    assert ran.outputs["container"] == "THROUGH THE BUCKET"
    assert [pod["spec"]["nodeName"] for pod in ran.pods_of("sh")] == ["cpu"]
