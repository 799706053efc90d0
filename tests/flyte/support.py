"""Short ways to write a config, a task and a template."""

from flyte_fleet.flyte.config import load_config
from flyte_fleet.flyte.pod import build_pod, visible_templates
from flyte_fleet.flyte.versions import FlyteVersion

version = FlyteVersion.parse


def inline(settings):
    return {"configuration": {"inline": settings}}


def k8s(options):
    return inline({"plugins": {"k8s": options}})


def template(spec, name="base", namespace=None, metadata=None):
    return {
        "apiVersion": "v1",
        "kind": "PodTemplate",
        "metadata": {"name": name} | ({"namespace": namespace} if namespace else {}),
        "template": {"metadata": metadata, "spec": spec},
    }


def pod(values, flyte, task, *manifests):
    config = load_config(values, version(flyte))
    return build_pod(config, task, visible_templates(config, manifests))
