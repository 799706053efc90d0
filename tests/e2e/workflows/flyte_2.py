"""Runs in the SDKs' own environment. Launches the tasks in `printed.py`, and a few more, on Flyte 2."""

import json
from pathlib import Path

import flyte
import printed
from flyte.extras import ContainerTask
from flyte.io import File

shout = ContainerTask(
    name="shout",
    image=printed.IMAGE,
    input_data_dir="/var/inputs",
    output_data_dir="/var/outputs",
    inputs={"text": File},
    outputs={"loud": File},
    command=["sh", "-c", "tr a-z A-Z < /var/inputs/text > /var/outputs/loud"],
)
containers = flyte.TaskEnvironment.from_task("containers", shout)
more = flyte.TaskEnvironment(name="more", image=printed.IMAGE, depends_on=[containers])


@more.task
def mapped(x: int) -> int:
    return x * x


@more.task
def overridden(x: int) -> int:
    return x + 100


@more.task
def mapping(x: int) -> list[int]:
    return list(flyte.map(mapped, [1, 2, x]))


@more.task
def override(x: int) -> int:
    return overridden.override(resources=flyte.Resources(gpu="L4:4", cpu="8", memory="32Gi"))(x)


@more.task
async def container(x: int) -> str:
    Path("text.txt").write_text("through the bucket")
    loud = await shout(text=await File.from_local("text.txt"))
    return Path(await loud.download()).read_text()


def launch(x):
    flyte.init(endpoint="127.0.0.1:8090", insecure=True, project="flytesnacks", domain="development")
    # The server reads only the run's `interruptible`, as the printed line's comment says.
    lines = [flyte.with_runcontext(interruptible=each.interruptible).run(each, x) for each in printed.TASKS]
    others = {each.func.__name__: flyte.run(each, x) for each in (mapping, override, container)}

    def result(run):
        run.wait(quiet=True)
        details = run.details().action_details
        return str(details.error_info) if details.error_info else run.outputs()[0]

    print(json.dumps({"lines": [result(run) for run in lines]} | {name: result(run) for name, run in others.items()}))
