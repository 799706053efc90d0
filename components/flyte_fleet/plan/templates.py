"""The PodTemplates: one for each pool, and a default one when the user has a pod spec of their own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from flyte_fleet.documents.document import Json
from flyte_fleet.keys import DOMAIN, MANAGED_BY
from flyte_fleet.plan.fabric import with_fabric
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.plan.tolerations import TolerationLists, manifests_of
from flyte_fleet.spec.declaration import Declaration

DEFAULT_TEMPLATE = f"{DOMAIN}-default"

# A PodTemplate must have a container with an image. Flyte drops one that is named neither `default` nor `primary`,
# so this one is never pulled, and the defaults that the API server fills into it never reach a task.
_PLACEHOLDER = {"name": "noop", "image": "registry.k8s.io/pause:3.10"}


def pod_templates(pools: Sequence[PlannedPool], lists: TolerationLists, declaration: Declaration) -> list[Json]:
    base = in_key_order(declaration.spec.flyte.pod_template or {})
    namespace = declaration.spec.flyte.namespace
    default = [_template(DEFAULT_TEMPLATE, namespace, base, {}, [])] if base else []
    specs = {pool.name: with_fabric(base, pool, declaration) for pool in pools}
    return default + [
        _template(
            pool.name, namespace, specs[pool.name], pool.template_selector, manifests_of(lists.by_template[pool.name])
        )
        for pool in pools
    ]


def in_key_order(data: Json) -> Json:
    """Return the data with sorted keys and no nulls, so the output is the same whether Pulumi or the CLI read it."""

    def ordered(value: object) -> object:
        if isinstance(value, dict):
            return in_key_order(value)
        return [ordered(item) for item in value] if isinstance(value, list) else value

    return {key: ordered(value) for key, value in sorted(data.items()) if value is not None}


def _template(name: str, namespace: str, base: Json, selector: Mapping[str, str], tolerations: list[Json]) -> Json:
    # Affinity would not work here: Flyte ORs a template's required terms with its own.
    placement = {
        "nodeSelector": {**base.get("nodeSelector", {}), **selector},
        "tolerations": [*base.get("tolerations", ()), *tolerations],
    }
    containers = {
        kind: [{"image": _PLACEHOLDER["image"], **container} for container in base[kind]]
        for kind in ("containers", "initContainers")
        if base.get(kind)
    }
    spec = {**base, "containers": [dict(_PLACEHOLDER)], **containers}
    return {
        "apiVersion": "v1",
        "kind": "PodTemplate",
        "metadata": {"name": name, "namespace": namespace, "labels": dict(MANAGED_BY)},
        "template": {"spec": spec | {key: value for key, value in placement.items() if value}},
    }
