"""Whether a change restarts Flyte's server, which it does when its Deployment's pod template changes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from flyte_fleet.change.differences import changed_paths
from flyte_fleet.change.sides import Side
from flyte_fleet.documents.document import Json, dig
from flyte_fleet.flyte.values import COMPONENTS, merge_values
from flyte_fleet.spec.fields import Deferred

Path = tuple[str, ...]

# From the templates of the published charts: the values that reach the pod template, either directly or through
# its checksums of the ConfigMaps and Secrets.
_IN_EVERY_CHART = (
    *(COMPONENTS, "configuration", "deployment", "enabled_plugins"),
    *("commonAnnotations", "commonLabels", "fullnameOverride", "nameOverride"),
    *("serviceAccount.create", "serviceAccount.name"),
)
_IN_CHART_1 = ("clusterResourceTemplates", "flyteagent.enabled", "flyteconnector.enabled")
# Chart 2's config holds the server's own address, and so does chart 1's once it has a login.
_PORT = "service.ports.http"
_ON_THE_DEPLOYMENT_ITSELF = (("deployment", "annotations"), ("deployment", "labels"))
_REFERENCE = re.compile(r"\.Values((?:\.\w+)+)")


def restart_causes(old: Side, new: Side) -> list[str]:
    """The keys of the stack file, and of the values, that restart it."""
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
    paths = restarting_paths(_values(old), _values(new), new.plan.declaration.flyte_version.major)
    return causes + [".".join(path) for path in paths]


def restarting_paths(old: Json, new: Json, major: int) -> list[Path]:
    names = [*_IN_EVERY_CHART, *(_IN_CHART_1 if major == 1 else ())]
    names += [_PORT] if major == 2 or dig(new, "configuration", "auth", "enabled") else []
    read = [tuple(name.split(".")) for name in names]
    # The chart runs most of them through `tpl`, so they can bring in any other.
    read += [path for root in read for path in _references(dig(new, *root))]
    return [
        path
        for path in changed_paths(old, new)
        if path[:2] not in _ON_THE_DEPLOYMENT_ITSELF and any(path[: len(root)] == root[: len(path)] for root in read)
    ]


def _references(value: Any) -> Iterator[Path]:
    if isinstance(value, str):
        yield from (tuple(steps.split(".")[1:]) for steps in _REFERENCE.findall(value))
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _references(item)


def _values(side: Side) -> Json:
    secrets = side.spec.flyte.secret_values
    return merge_values(side.plan.user_values, {} if isinstance(secrets, Deferred) else secrets, side.plan.overlay)


def _whole_secret(side: Side) -> object:
    secrets = side.spec.flyte.secret_values
    return secrets.value if isinstance(secrets, Deferred) else None
