"""Node selector requirements, and the terms that join them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from flyte_fleet.documents.document import Json
from flyte_fleet.kube.names import label_key_problem, label_value_problem

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"

_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")


class Requirement(NamedTuple):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    @staticmethod
    def from_manifest(manifest: Mapping[str, Any]) -> Requirement:
        return Requirement(
            manifest.get("key") or "", manifest.get("operator") or "", tuple(manifest.get("values") or ())
        )

    def admits(self, value: str | None) -> bool:
        """Return whether a node with this value of the label matches. None means that it lacks the label."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        if value is None or len(self.values) != 1 or not all(map(_INTEGER.fullmatch, (value, *self.values))):
            return False
        difference = int(value) - int(self.values[0])
        return difference > 0 if self.operator == "Gt" else self.operator == "Lt" and difference < 0

    def problem(self) -> str | None:
        """Return why the API server would reject a pod that has this requirement, or None."""
        if self.operator not in _OPERATORS:
            return f"{self.operator!r} is not a node selector operator; write one of {', '.join(_OPERATORS)}"
        if problem := label_key_problem(self.key):
            return f"the selector key {self.key!r} {problem}"
        if self.operator in ("Gt", "Lt") and len(self.values) != 1:
            return f"{self.operator} on {self.key} takes exactly one value"
        if (self.operator in ("Exists", "DoesNotExist")) == bool(self.values):
            return f"{self.operator} on {self.key} {'takes no values' if self.values else 'needs values'}"
        problems = ((value, label_value_problem(value)) for value in self.values)
        return next((f"the selector value {value!r} {problem}" for value, problem in problems if problem), None)

    def manifest(self) -> Json:
        return {"key": self.key, "operator": self.operator} | ({"values": list(self.values)} if self.values else {})

    def __str__(self) -> str:
        if self.operator == "In" and len(self.values) == 1:
            return f"{self.key}={self.values[0]}"
        return f"{self.key} {self.operator}" + (f" [{', '.join(self.values)}]" if self.values else "")


class Term(NamedTuple):
    """A node selector term: requirements that must all hold. An empty term matches no node."""

    labels: tuple[Requirement, ...] = ()
    fields: tuple[Requirement, ...] = ()

    @staticmethod
    def from_manifest(manifest: Mapping[str, Any]) -> Term:
        return Term(
            tuple(map(Requirement.from_manifest, manifest.get("matchExpressions") or ())),
            tuple(map(Requirement.from_manifest, manifest.get("matchFields") or ())),
        )

    def unmet(self, name: str, labels: Mapping[str, str]) -> list[Requirement]:
        """Return the requirements that a node with this name and these labels does not meet."""
        return [rule for rule in self.labels if not rule.admits(labels.get(rule.key))] + [
            rule for rule in self.fields if not rule.admits(name)
        ]

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        return bool(self.labels or self.fields) and not self.unmet(name, labels)
