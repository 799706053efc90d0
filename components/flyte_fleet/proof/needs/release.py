"""Flyte's Helm release, as far as a stack's files describe it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from flyte_fleet.documents.document import Json, dig, where_set
from flyte_fleet.documents.dump import dump
from flyte_fleet.documents.secrets import MASK
from flyte_fleet.findings import Where
from flyte_fleet.flyte.options import K8S
from flyte_fleet.flyte.templates import DEFAULT, PRIMARY
from flyte_fleet.flyte.values import INLINE
from flyte_fleet.placement.installation import Installation
from flyte_fleet.spec.declaration import Declaration
from flyte_fleet.spec.fields import Deferred

# The chart copies both of these maps to the server's service account. The first wins.
SERVER_ANNOTATIONS = (("serviceAccount", "annotations"), ("commonAnnotations",))

_OTHER_CONFIG = ("inlineConfigMap", "inlineSecretRef", "extraInlineConfigMapRefs", "extraInlineSecretRefs")
_SERVER_ENVIRONMENT = ("extraEnvVarsConfigMap", "extraEnvVarsSecret")
_TASK_ENVIRONMENT = ("default-env-from-configmaps", "default-env-from-secrets")


class Release:
    """The release's values, and what they tell about the server's pod and the tasks' pods."""

    def __init__(self, declaration: Declaration, installation: Installation) -> None:
        self.declaration = declaration
        self.flyte = declaration.spec.flyte
        self.chart = installation.chart
        self.cloud_identity = declaration.platform.identity
        # Otherwise the user runs Helm, and may give it values that the stack lacks.
        self.is_installed_by_fleet = declaration.spec.deploy == "all"

    @property
    def has_unseen_config(self) -> bool:
        """Whether a ConfigMap, a Secret or an Output may hold config that the values lack."""
        is_hidden = isinstance(self.flyte.secret_values, Deferred) or self.chart.value(*INLINE) == MASK
        return is_hidden or any(self.chart.value("configuration", key) for key in _OTHER_CONFIG)

    def server_may_have_variable(self, *words: str) -> bool:
        """Return whether the server may have an environment variable with one of these words in its name."""
        if any(self.chart.value("deployment", key) for key in _SERVER_ENVIRONMENT):
            return True
        return _may_name(list(_names(self.chart.value("deployment", "extraEnvVars"))), words)

    def task_may_have_variable(self, *words: str) -> bool:
        """Return whether every task may have an environment variable with one of these words in its name."""
        return _may_name(self._task_variables, words)

    @cached_property
    def _task_variables(self) -> list[str]:
        names: list[str] = []
        for option in ("default-env-vars", "default-env-vars-from-env"):
            names += [MASK] if self.chart.setting(*K8S, option) == MASK else self.chart.task_map(option)
        names += [MASK for option in _TASK_ENVIRONMENT if self.chart.setting(*K8S, option)]
        for container in dig(self.flyte.pod_template, "containers") or ():
            if container["name"] in (DEFAULT, PRIMARY):
                names += [*_names(container.get("env")), *([MASK] if container.get("envFrom") else [])]
        return names

    def where(self, *path: str) -> Where:
        """Return the place of this key of the values, or of the nearest key above it that the user wrote."""
        layers = (*self.declaration.user_values, self.declaration.masked_secrets)
        places = (where_set(layers, *path[:depth]) for depth in range(len(path), 1, -1))
        return next(filter(None, places), self.declaration.source.where("flyte"))


def _names(variables: Any) -> Iterator[str]:
    """Yield the names in a container's `env`. A secret yields MASK, since it may be any name."""
    for variable in variables if isinstance(variables, list) else [variables] if variables else ():
        yield MASK if variable == MASK else str(dig(variable, "name"))


def _may_name(names: list[str], words: tuple[str, ...]) -> bool:
    return any(name == MASK or word in name for name in names for word in words)


def with_values(advice: str, values: Json) -> str:
    """Return the text of a fix: one line of advice, and then the values to paste, as YAML."""
    return f"{advice}\n{dump(values).rstrip()}"
