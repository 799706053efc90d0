"""Runs in the SDKs' own environment. Launches the tasks in `printed.py`, and a few more, on Flyte 1."""

import json
from pathlib import Path

import printed
from flytekit import ContainerTask, Resources, kwtypes, map_task, task, workflow
from flytekit.extras.accelerators import L4
from flytekit.types.file import FlyteFile


@task
def mapped(x: int) -> int:
    return x * x


@task
def overridden(x: int) -> int:
    return x + 100


@task(requests=Resources(mem="1Gi"))
def write_file(text: str) -> FlyteFile:
    Path("text.txt").write_text(text)
    return FlyteFile("text.txt")


shout = ContainerTask(
    name="shout",
    image=printed.IMAGE,
    input_data_dir="/var/inputs",
    output_data_dir="/var/outputs",
    inputs=kwtypes(text=FlyteFile),
    outputs=kwtypes(loud=FlyteFile),
    command=["sh", "-c", "tr a-z A-Z < /var/inputs/text > /var/outputs/loud"],
)


@task(requests=Resources(mem="1Gi"))
def read_file(file: FlyteFile) -> str:
    return Path(file.download()).read_text()


@workflow
def lines(x: int) -> list[int]:
    return [each(x=x) for each in printed.TASKS]


@workflow
def mapping(x: int) -> list[int]:
    return map_task(mapped)(x=[1, 2, x])


@workflow
def override(x: int) -> int:
    size = Resources(gpu="4", cpu="8", mem="32Gi")
    return overridden(x=x).with_overrides(requests=size, limits=size, accelerator=L4)


@workflow
def container(x: int) -> str:
    return read_file(file=shout(text=write_file(text="through the bucket")))


def launch(x):
    from flytekit.configuration import Config, ImageConfig, PlatformConfig
    from flytekit.constants import CopyFileDetection
    from flytekit.remote import FlyteRemote
    from flytekit.tools.fast_registration import FastPackageOptions

    remote = FlyteRemote(Config(PlatformConfig("127.0.0.1:8089", insecure=True)), "flytesnacks", "development")
    image = ImageConfig.auto(img_name=printed.IMAGE)
    every_file = FastPackageOptions([], copy_style=CopyFileDetection.ALL)
    started = {}
    for flow in (lines, mapping, override, container):
        registered = remote.register_script(flow, image, version="1", source_path=".", fast_package_options=every_file)
        started[flow.name.rpartition(".")[2]] = remote.execute(registered, {"x": x})
    ended = {name: remote.wait(execution, poll_interval=2) for name, execution in started.items()}
    print(json.dumps({name: run.error.message if run.error else run.outputs["o0"] for name, run in ended.items()}))
