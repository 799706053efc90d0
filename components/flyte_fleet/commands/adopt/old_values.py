"""Read the Helm values of an install that is being imported, and decide which to keep and which to override."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from flyte_fleet import keys
from flyte_fleet.clouds.platform import GpuKeys
from flyte_fleet.documents.document import Document, Json, dig, nested
from flyte_fleet.documents.pasted import pasted_faults
from flyte_fleet.findings import Where, raise_faults
from flyte_fleet.flyte.config import FlyteConfig, load_config
from flyte_fleet.flyte.task import Rejected
from flyte_fleet.flyte.values import INLINE, INLINE_K8S, TASK_NAMESPACE, layout_faults, merge_values
from flyte_fleet.flyte.versions import FlyteVersion
from flyte_fleet.kube.resources import GPU
from flyte_fleet.kube.selectors import PREFERRED
from flyte_fleet.kube.taints import Taint, Toleration
from flyte_fleet.plan.templates import DEFAULT_TEMPLATE

NEWEST = {1: FlyteVersion(1, 16, 8), 2: FlyteVersion(2, 0, 42)}

_RESOURCES = (*INLINE, "task_resources")
_AMOUNTS = ("cpu", "memory", "gpu", "ephemeralStorage")
# These options affect placement, hold no secret, and do not conflict with the fleet's own.
_KEPT = (
    "default-cpus",
    "default-memory",
    "default-pod-template-name",
    "default-affinity",
    "interruptible-node-selector-requirement",
    "non-interruptible-node-selector-requirement",
)
_TOLERATIONS = ("default-tolerations", "interruptible-tolerations")
_REPLACED = ("default-node-selector", "interruptible-node-selector", "accelerator-devices", "resource-tolerations")
_GPU_LABELS = ("gpu-device-node-label", "gpu-partition-size-node-label")


class OldValues:
    def __init__(self, layers: Sequence[Document]) -> None:
        raise_faults(found for layer in layers for found in pasted_faults(layer))
        self.layers = layers
        written = merge_values(*(layer.data for layer in layers))
        core = dig(written, "configmap")
        fragment = {key: written[key] for key in ("plugins", "task_resources") if key in written}
        if isinstance(core, dict):
            fragment = {
                "plugins": dig(core, "k8s", "plugins"),
                "task_resources": dig(core, "task_resource_defaults", "task_resources"),
            }
        # A fragment or flyte-core's values can be read, but cannot be passed to the flyte-binary chart.
        self.is_for_the_chart = not fragment and "kind" not in written
        self.data = nested(INLINE, fragment) if fragment else written

    def option(self, name: str) -> Any:
        return dig(self.data, *INLINE_K8S, name)

    def major(self) -> int | None:
        if self.option("accelerator-devices") or any(layout_faults(layer, NEWEST[1]) for layer in self.layers):
            return 2
        is_first = dig(self.data, *_RESOURCES) or any(layout_faults(layer, NEWEST[2]) for layer in self.layers)
        return 1 if is_first else None

    def config(self, version: FlyteVersion) -> FlyteConfig:
        """Return the config that Flyte loads from the values, or its built-in config if it would not start."""
        with suppress(Rejected):
            return load_config(self.data, version)
        return load_config({}, version)

    @property
    def task_namespace(self) -> Any:
        return dig(self.data, *TASK_NAMESPACE)

    def mentions(self, label_key: str) -> bool:
        """Return whether an option that is kept selects on the label."""
        return json.dumps(label_key) in json.dumps([self._kept(name) for name in _KEPT])

    def _kept(self, name: str) -> Any:
        value = self.option(name)
        if name == "default-affinity" and isinstance(terms := dig(value, "nodeAffinity", PREFERRED), list):
            own = [term for term in terms if f'"{keys.DOMAIN}/' not in json.dumps(term)]
            value = merge_values(value, {"nodeAffinity": {PREFERRED: own}})
            return None if value == {"nodeAffinity": {PREFERRED: []}} else value
        return None if value == DEFAULT_TEMPLATE else value

    def carried(self, config: FlyteConfig, taints: Sequence[Taint]) -> Json:
        """Return the placement settings that still apply. Only known keys are copied, so no secret is."""
        known = [*taints, keys.ROLE_TAINT, keys.GPU_TAINT, keys.SPOT_TAINT]

        def others(tolerations: list[Json]) -> list[Json]:
            # The fleet adds the tolerations for its pools' taints itself.
            return [one for one in tolerations if not any(map(Toleration.from_manifest(one).tolerates, known))]

        by_resource = {name: others(each) for name, each in config.resource_tolerations.items() if "/" in name}
        k8s = {name: self._kept(name) for name in _KEPT} | {
            "default-tolerations": others(config.default_tolerations),
            "interruptible-tolerations": others(config.interruptible_tolerations),
            "resource-tolerations": [{name: each} for name, each in by_resource.items() if each],
        }
        resources = {
            block: {name: dig(self.data, *_RESOURCES, block, name) for name in _AMOUNTS}
            for block in ("defaults", "limits")
        }
        resources["defaults"].pop("gpu")
        return _drop_empty(merge_values(nested(INLINE_K8S, k8s), nested(_RESOURCES, resources)))

    def overrides(self, carried: Json, gpu_keys: GpuKeys) -> Json:
        """Return values that make the user's files agree with `carried` and the fleet.

        Pulumi config drops nulls, so an option is cleared with an empty list or a zero.
        """
        wanted: dict[tuple[str, ...], Any] = {
            (*INLINE_K8S, name): dig(carried, *INLINE_K8S, name) or [] for name in (*_TOLERATIONS, *_REPLACED)
        }
        wanted |= {(*INLINE_K8S, name): key for name, key in zip(_GPU_LABELS, gpu_keys, strict=True)}
        wanted[*_RESOURCES, "defaults", "gpu"] = 0
        preferred = (*INLINE_K8S, "default-affinity", "nodeAffinity", PREFERRED)
        wanted[preferred] = dig(carried, *preferred) or []
        changed = (nested(path, new) for path, new in wanted.items() if (old := dig(self.data, *path)) and old != new)
        return merge_values(*changed)

    def has_more_than_placement(self) -> bool:
        options = dict.fromkeys((*_KEPT, *_TOLERATIONS, *_REPLACED, *_GPU_LABELS))
        blanks = (nested(INLINE_K8S, options), nested(_RESOURCES, None), nested(TASK_NAMESPACE, None))
        return bool(_drop_empty(merge_values(self.data, *blanks), keep=(False, 0)))

    def dropped(self, config: FlyteConfig) -> Iterator[tuple[Where, str]]:
        """Yield the place of each placement setting that is dropped, with a message about it."""
        selectors = {
            "default-node-selector": config.default_node_selector,
            "interruptible-node-selector": config.interruptible_node_selector,
        }
        for name, selector in selectors.items():
            if selector.keys() - {keys.ROLE}:
                yield (
                    self._where(*INLINE_K8S, name),
                    f"{name} is not kept, so tasks may run on more pools than they did",
                )
        if config.defaults.get(GPU):
            yield (
                self._where(*_RESOURCES, "defaults", "gpu"),
                ("task_resources.defaults.gpu is not kept, so each task must ask for its own GPUs"),
            )
        if self.option("default-pod-template-name") == DEFAULT_TEMPLATE:
            where = self._where(*INLINE_K8S, "default-pod-template-name")
            yield where, "the default PodTemplate is not in these files: copy its pod spec to flyte.pod_template"

    def _where(self, *path: str) -> Where:
        found = (layer.where(*path) for layer in reversed(self.layers) if dig(layer.data, *path) is not None)
        return next(found, Where(self.layers[0].file))


def _drop_empty(data: Json, keep: tuple[object, ...] = ()) -> Json:
    """Drop empty values, except those in `keep`. A limit of zero means no limit, which the fleet sets anyway."""
    inner = {key: _drop_empty(item, keep) if isinstance(item, dict) else item for key, item in data.items()}
    return {key: item for key, item in inner.items() if item or item in keep}
