"""Runs inside the SDKs' own environment: executes task lines, and prints what the real SDK makes of them.

Standard input has `{"major", "jobs": [{"imports", "line"}]}`. The last line of output is the answer, as JSON.
"""

import json
import sys
import typing
from pathlib import Path

from google.protobuf.json_format import MessageToDict

NAMES = {"CPU": "cpu", "MEMORY": "memory", "GPU": "gpu", "EPHEMERAL_STORAGE": "ephemeral-storage"}


def refuse_network(event, _):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise OSError("the probe works offline")


def job() -> None:
    pass


def evaluate(imports, expression):
    scope = {}
    exec(imports, scope)
    return eval(expression, scope)


def flytekit_template(imports, line):
    from flytekit.configuration import Image, ImageConfig, SerializationSettings
    from flytekit.tools.translator import get_serializable

    task = evaluate(imports, line.removeprefix("@"))(job)
    image = Image(name="default", fqn="example.com/tasks", tag="1")
    settings = SerializationSettings(ImageConfig(image, [image]), "lab", "dev", "1")
    return get_serializable({}, settings, task).template.to_flyte_idl()


def flyte_template(imports, line):
    from flyte._internal.runtime.task_serde import get_proto_task
    from flyte.models import SerializationContext

    environment = evaluate(imports, line)
    environment.image = "example.com/tasks:1"
    return get_proto_task(environment.task(job), SerializationContext(version="1", root_dir=Path(__file__).parent))


def summary(template):
    sent = MessageToDict(template)
    spec = sent.get("k8sPod", {}).get("podSpec", {})
    if spec:
        resources = spec["containers"][0].get("resources", {})
    else:
        given = sent["container"].get("resources", {})
        resources = {side: {NAMES[entry["name"]]: entry["value"] for entry in given[side]} for side in given}
    accelerator = sent.get("extendedResources", {}).get("gpuAccelerator", {})
    return {
        "requests": resources.get("requests", {}),
        "limits": resources.get("limits", {}),
        "device": accelerator.get("device"),
        "partition": "unpartitioned" if accelerator.get("unpartitioned") else accelerator.get("partitionSize"),
        "device_class": accelerator.get("deviceClass", "NVIDIA_GPU"),
        "interruptible": sent["metadata"].get("interruptible", False),
        "pod_template_name": sent["metadata"].get("podTemplateName"),
        "node_selector": spec.get("nodeSelector", {}),
        "tolerations": spec.get("tolerations", []),
    }


def flytekit_devices():
    from flytekit.extras import accelerators

    def public(holder):
        found = ((name, getattr(holder, name)) for name in dir(holder) if not name.startswith("_"))
        return {name: value for name, value in found if isinstance(value, accelerators.BaseAccelerator)}

    return {
        name: sorted(filter(None, (part.to_flyte_idl().partition_size for part in public(constant).values())))
        for name, constant in public(accelerators).items()
    }


def flyte_devices():
    from flyte import _resources as sdk

    kinds = (sdk.GPUType, sdk.TPUType, sdk.NeuronType, sdk.AMD_GPUType, sdk.HABANA_GAUDIType)
    parts = {"A100_80G": "A100_80GB", "RTX_PRO_6000": "RTXPro6000"}
    return {
        name: sorted(typing.get_args(getattr(sdk, f"{parts.get(name, name)}Parts", None)))
        for kind in kinds
        for name in typing.get_args(kind)
    }


def answer(serialise, imports, line):
    try:
        return summary(serialise(imports, line))
    except (ValueError, TypeError, AttributeError) as error:
        return {"error": f"{type(error).__name__}: {error}"}


if __name__ == "__main__":
    sys.addaudithook(refuse_network)
    question = json.load(sys.stdin)
    serialise, devices = [(flytekit_template, flytekit_devices), (flyte_template, flyte_devices)][question["major"] - 1]
    answers = [answer(serialise, **job_) for job_ in question["jobs"]]
    print("\n" + json.dumps({"devices": devices(), "answers": answers}))
