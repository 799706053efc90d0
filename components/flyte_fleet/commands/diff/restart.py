"""Predicts whether a change restarts Flyte's server, which happens when its Deployment's pod template changes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from flyte_fleet.commands.diff.differences import changed_paths
from flyte_fleet.commands.diff.sides import Side
from flyte_fleet.documents.document import Json, dig, nested
from flyte_fleet.flyte.values import COMPONENTS, merge_values
from flyte_fleet.proof.needs.providers import DEFAULT_PROVIDER, PROVIDERS
from flyte_fleet.spec.fields import Deferred

Path = tuple[str, ...]

# From the templates of the published charts: the values that reach the pod template, either directly or through
# its checksums of the ConfigMaps and Secrets.
_IN_EVERY_CHART = (
    *(COMPONENTS, "configuration", "deployment", "enabled_plugins.tasks"),
    *("commonAnnotations", "commonLabels", "fullnameOverride", "nameOverride"),
    *("serviceAccount.create", "serviceAccount.name"),
)
_IN_CHART_1 = ("clusterResourceTemplates", "flyteagent.enabled", "flyteconnector.enabled")
# Chart 2's config holds the server's own address, and so does chart 1's once it has a login.
_PORT = "service.ports.http"
_ON_THE_DEPLOYMENT_ITSELF = ("deployment.annotations", "deployment.labels")
_PROVIDER_CONFIG = "configuration.storage.providerConfig"
# The charts read each of these sections only if its `enabled` is true.
_SWITCHED = (
    "configuration.auth",
    *(f"configuration.logging.plugins.{name}" for name in ("kubernetes", "cloudwatch", "stackdriver")),
    "deployment.podSecurityContext",
)
# The charts' defaults for the keys that values files often spell out. Writing one changes nothing.
_POSTGRES = {"host": "127.0.0.1", "port": 5432, "dbname": "flyte", "username": "postgres", "options": "sslmode=disable"}
_DEFAULTS: Json = {
    "configuration.logging.level": 1,
    "configuration.storage.provider": DEFAULT_PROVIDER.name,
    **{".".join(provider.path): dict(provider.defaults) for provider in PROVIDERS.values() if provider.defaults},
    "deployment.image.pullPolicy": "IfNotPresent",
    "serviceAccount.create": True,
    **{f"{section}.enabled": False for section in _SWITCHED},
}
_REFERENCE = re.compile(r"\.Values((?:\.\w+)+)")


def restart_causes(old: Side, new: Side) -> list[str]:
    """Return the keys of the stack file, and of the values, whose change restarts the server."""
    before, after = old.spec.flyte, new.spec.flyte
    causes = [
        f"flyte.{key}"
        for key in ("version", "chart", "release", "namespace")
        if getattr(before, key) != getattr(after, key)
    ]
    if not old.has_values:
        return [*causes, "values that cannot be compared"]
    if _whole_secret(old) != _whole_secret(new):
        causes.append("flyte.secret_values")
    major = new.plan.declaration.flyte_version.major
    paths = restarting_paths(old.release_values, new.release_values, major, after.release)
    return causes + [".".join(path) for path in paths]


def restarting_paths(old: Json, new: Json, major: int, release: str = "flyte-binary") -> list[Path]:
    """Return the paths of the changed Helm values that reach the server's pod template."""
    old, new = _with_defaults(old, major), _with_defaults(new, major)
    names = [*_IN_EVERY_CHART, *(_IN_CHART_1 if major == 1 else ())]
    names += [_PORT] if major == 2 or _at(new, "configuration.auth.enabled") else []
    read = [_path(name) for name in names]
    unread = [*map(_path, _ON_THE_DEPLOYMENT_ITSELF), *_switched_off(merge_values(old, new), new)]
    if _account(old, release) == _account(new, release):
        unread.append(("serviceAccount",))
    # The chart runs most of these values through `tpl`, so they can refer to any other value.
    referred = [path for root in read for path in _references(dig(new, *root))]
    return [
        path
        for path in changed_paths(old, new)
        if _overlaps(path, referred) or (_overlaps(path, read) and not any(path[: len(it)] == it for it in unread))
    ]


def _overlaps(path: Path, roots: list[Path]) -> bool:
    return any(path[: len(root)] == root[: len(path)] for root in roots)


def _path(name: str) -> Path:
    return tuple(name.split("."))


def _at(values: Json, name: str) -> Any:
    return dig(values, *_path(name))


def _with_defaults(values: Json, major: int) -> Json:
    own = {"configuration.database": _POSTGRES if major == 1 else {"postgres": _POSTGRES}}
    return merge_values(*(nested(_path(name), value) for name, value in (_DEFAULTS | own).items()), values)


def _switched_off(written: Json, values: Json) -> Iterator[Path]:
    """Yield the keys of `written` that the chart ignores because `values` switches their feature off."""

    def all_but(section: str, *kept: object) -> Iterator[Path]:
        block = _at(written, section)
        return ((*_path(section), key) for key in (block if isinstance(block, dict) else ()) if key not in kept)

    for section in _SWITCHED:
        if not _at(values, f"{section}.enabled"):
            yield from all_but(section, "enabled")
    if isinstance(provider := _at(values, "configuration.storage.provider"), str):
        yield from all_but(_PROVIDER_CONFIG, provider)
    for known in PROVIDERS.values():
        switch = known.key_switch[0]
        if dig(values, *known.path, switch) == known.defaults.get(switch):
            yield from ((*known.path, key) for group in known.key_settings for key in group)
    if not _at(values, "configuration.auth.enabled"):
        yield _path("deployment.genAdminAuthSecret")
    if not (_at(values, "flyteconnector.enabled") or _at(values, "flyteagent.enabled")):
        yield from map(_path, ("configuration.connectorService", "configuration.agentService"))
    if _at(values, "clusterResourceTemplates.externalConfigMap"):
        yield from all_but("clusterResourceTemplates", "externalConfigMap")


def _account(values: Json, release: str) -> object:
    """Return the name of the server's service account, as the chart works it out."""
    if name := _at(values, "serviceAccount.name"):
        return (Deferred, name.value) if isinstance(name, Deferred) else name
    chart = str(values.get("nameOverride") or "flyte-binary")
    full_name = values.get("fullnameOverride") or (release if chart in release else f"{release}-{chart}")
    return full_name if _at(values, "serviceAccount.create") else "default"


def _references(value: Any) -> Iterator[Path]:
    if isinstance(value, str):
        yield from (tuple(steps.split(".")[1:]) for steps in _REFERENCE.findall(value))
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _references(item)


def _whole_secret(side: Side) -> object:
    secrets = side.spec.flyte.secret_values
    return secrets.value if isinstance(secrets, Deferred) else None
