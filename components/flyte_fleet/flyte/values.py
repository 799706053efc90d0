"""The values of the flyte-binary chart: how Helm merges them, and how the Flyte 1 and Flyte 2 charts differ."""

from __future__ import annotations

from typing import Any, NamedTuple

from flyte_fleet.documents.document import Document, Json, dig
from flyte_fleet.documents.secrets import MASK
from flyte_fleet.findings import Finding, KeyPath, Where, fault
from flyte_fleet.flyte.task import Rejected
from flyte_fleet.flyte.tpl import Renderer
from flyte_fleet.flyte.versions import FLYTE_1, FLYTE_2, FlyteVersion, Trait, VersionRange
from flyte_fleet.kube.shapes import POD_SPEC, shape_problems

INLINE = ("configuration", "inline")
COMPONENTS = "flyte-core-components"
INLINE_K8S = (*INLINE, "plugins", "k8s")
INLINE_LIMITS = (*INLINE, "task_resources", "limits")
TASK_NAMESPACE = (COMPONENTS, "actions", "kubernetes", "namespace")

_PLACEMENT = ("nodeSelector", "tolerations", "affinity")


def merge_values(*layers: Json) -> Json:
    """Merge values as Helm merges `-f` files: maps key by key, while a list, scalar or null replaces the old value."""
    merged: Json = {}
    for layer in layers:
        for key, value in layer.items():
            earlier = merged.get(key)
            both_maps = isinstance(value, dict) and isinstance(earlier, dict)
            merged[key] = merge_values(merged[key], value) if both_maps else _copy(value)
    return merged


def _copy(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _copy(item) for key, item in data.items()}
    return [_copy(item) for item in data] if isinstance(data, list) else data


def external_config_key(values: Json) -> KeyPath | None:
    """Return the key that stops the chart from rendering any config, even `configuration.inline`, if one is set."""
    paths = (("configuration", "externalConfigMap"), ("configuration", "externalSecretRef"))
    return next((path for path in paths if dig(values, *path)), None)


class _IgnoredKey(NamedTuple):
    """A key that only one major version's chart reads, the versions that ignore it, and the fix."""

    key: str
    ignored_in: VersionRange
    fix: str = "Remove it."


def _since(patch: int) -> VersionRange:
    return VersionRange((2, 0, patch))


_DATABASE_KEYS = ("host", "port", "dbname", "username", "password", "passwordPath", "options")
_DATABASE_POOL_KEYS = ("maxIdleConnections", "maxOpenConnections", "connMaxLifeTime")
_GRPC_KEYS = ("separateGrpcIngress", "grpcAnnotations", "grpcExtraPaths", "grpcIngressClassName", "grpcTls")
_NO_GRPC = "Remove it: Flyte 2 serves everything on its HTTP port."

# From the values and templates of every published chart from 1.13.0 to 2.0.42.
_IGNORED_KEYS = (
    *(
        _IgnoredKey(f"configuration.database.{key}", _since(24), f"Move it to configuration.database.postgres.{key}.")
        for key in _DATABASE_KEYS
    ),
    _IgnoredKey(
        "configuration.storage.userDataContainer",
        _since(25),
        f"Set {COMPONENTS}.runs.storagePrefix to the bucket's address, such as s3://my-bucket.",
    ),
    _IgnoredKey(
        "configuration.auth", _since(25), "Remove it, and authenticate at the ingress: this chart has no login."
    ),
    _IgnoredKey("configuration.propeller", FLYTE_2),
    _IgnoredKey("configuration.agentService", FLYTE_2, "Use configuration.connectorService."),
    _IgnoredKey("flyteagent", FLYTE_2, "Use flyteconnector."),
    _IgnoredKey("clusterResourceTemplates", FLYTE_2, "Remove it: Flyte 2 runs all tasks in one namespace."),
    *(_IgnoredKey(f"{COMPONENTS}.{key}", FLYTE_2) for key in ("admin", "propeller", "dataCatalog")),
    *(_IgnoredKey(f"ingress.{key}", _since(24), _NO_GRPC) for key in _GRPC_KEYS),
    *(
        _IgnoredKey(f"service.{key}", _since(24), _NO_GRPC)
        for key in ("grpcAnnotations", "ports.grpc", "nodePorts.grpc")
    ),
    _IgnoredKey("configuration.database.postgres", FLYTE_1, "Move its keys up, directly under configuration.database."),
    *(
        _IgnoredKey(f"configuration.database.{key}", FLYTE_1, f"Move it to configuration.inline.database.{key}.")
        for key in _DATABASE_POOL_KEYS
    ),
    _IgnoredKey("configuration.extraInlineConfigMapRefs", FLYTE_1, "Use configuration.inlineConfigMap."),
    _IgnoredKey("configuration.extraInlineSecretRefs", FLYTE_1, "Use configuration.inlineSecretRef."),
    _IgnoredKey("configuration.co-pilot.storageSecretRef", FLYTE_1),
    _IgnoredKey("configuration.storage.providerConfig.s3.secretKeyPath", FLYTE_1, "Use secretKey, as a secret value."),
    _IgnoredKey("console", FLYTE_1, "Remove it: Flyte 1 serves its console from the main pod."),
    _IgnoredKey(f"{COMPONENTS}.runs", FLYTE_1, "Remove it. The bucket is configuration.storage.userDataContainer."),
    *(_IgnoredKey(f"{COMPONENTS}.{key}", FLYTE_1) for key in ("actions", "dataproxy", "secret", "manager")),
    *(_IgnoredKey(f"ingress.{key}", FLYTE_1) for key in ("apiJwtIngress", "wellknownIngress")),
)


def layout_faults(document: Document, version: FlyteVersion) -> list[Finding]:
    """Return an error for each key of the other major version's chart, which Helm would silently ignore."""
    other = 2 if version.major == 1 else 1
    return [
        fault(
            document.where(*ignored.key.split(".")),
            f"this key is laid out for Flyte {other}, and chart {version} does not read it",
            ignored.fix,
        )
        for ignored in _IGNORED_KEYS
        if version.within(ignored.ignored_in) and _has_value(dig(document.data, *ignored.key.split(".")))
    ]


def _has_value(data: Any) -> bool:
    """Return whether the data has a value that is not empty or false. Only such a value is missed if it is ignored."""
    return any(map(_has_value, data.values())) if isinstance(data, dict) else bool(data)


def server_pods(values: Json, version: FlyteVersion) -> dict[str, Json]:
    """Return the scheduling fields of Flyte's own pods: `server`, and any `console`, `connector` or `agent`.

    Raises Rejected if Helm or the API server would reject those values.
    """
    sources: dict[str, tuple[str, ...]] = {"server": ("deployment", "extraPodSpec")}
    if version.has(Trait.CONSOLE_DEPLOYMENT):
        sources["console"] = ("console",)
    for name, trait in (("agent", Trait.AGENT_SUBCHART), ("connector", Trait.CONNECTOR_SUBCHART)):
        switch = dig(values, f"flyte{name}", "enabled")
        enabled = switch if isinstance(switch, bool) else version.has(Trait.CONNECTOR_BY_DEFAULT)
        if enabled and version.has(trait):
            sources[name] = (f"flyte{name}",)
    return {name: _placement(values, name, path) for name, path in sources.items()}


def _placement(values: Json, name: str, path: tuple[str, ...]) -> Json:
    rendered = {key: Renderer(values).render(*path, key) for key in _PLACEMENT}
    spec = {key: value for key, value in rendered.items() if value and value != MASK}
    for at, problem in shape_problems(spec, POD_SPEC, path):
        raise Rejected("config", f"Kubernetes refuses Flyte's {name}: {Where(path=at).key} {problem}", at)
    return {**spec, "containers": [{"name": name, "image": "placeholder"}]}
