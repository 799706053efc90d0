"""Taints, and the tolerations that let a pod past them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from flyte_fleet.documents.document import Json
from flyte_fleet.kube.names import in_domain, label_key_problem, label_value_problem

EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_SYSTEM_DOMAINS = ("node.kubernetes.io", "cloudprovider.kubernetes.io", "cluster-autoscaler.kubernetes.io")


class Taint(NamedTuple):
    key: str
    value: str = ""
    effect: str = "NoSchedule"

    @staticmethod
    def parse(text: str) -> Taint:
        """Reads kubectl's `key=value:Effect`. Raises ValueError."""
        pair, colon, effect = text.rpartition(":")
        if not colon:
            raise ValueError(f"the taint {text!r} has no effect; write {text + ':NoSchedule'!r}")
        key, _, value = pair.partition("=")
        taint = Taint(key, value, effect)
        if problem := taint.problem():
            raise ValueError(problem)
        return taint

    @staticmethod
    def from_manifest(manifest: Mapping[str, Any]) -> Taint:
        return Taint(manifest.get("key") or "", manifest.get("value") or "", manifest.get("effect") or "")

    def problem(self) -> str | None:
        if self.effect not in EFFECTS:
            return f"{self.effect!r} is not a taint effect; write NoSchedule, PreferNoSchedule or NoExecute"
        return _pair_problem("taint", self.key, self.value)

    @property
    def repels(self) -> bool:
        return self.effect != "PreferNoSchedule"

    @property
    def is_system_taint(self) -> bool:
        """Whether Kubernetes or an autoscaler sets and clears it, as for a cordoned node."""
        return any(in_domain(self.key, domain) for domain in _SYSTEM_DOMAINS)

    def toleration(self) -> Toleration:
        """The narrowest toleration of this taint."""
        return Toleration(self.key, "Equal", self.value, self.effect)

    def manifest(self) -> Json:
        return {name: text for name, text in self._asdict().items() if text}

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


class Toleration(NamedTuple):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    seconds: int | None = None

    @staticmethod
    def from_manifest(manifest: Mapping[str, Any]) -> Toleration:
        get = manifest.get
        return Toleration(
            get("key") or "", get("operator") or "", get("value") or "", get("effect") or "", get("tolerationSeconds")
        )

    def tolerates(self, taint: Taint) -> bool:
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        return self.operator == "Exists" or (self.operator in ("", "Equal") and self.value == taint.value)

    def problem(self) -> str | None:
        """Why the API server would refuse a pod that has this toleration."""
        if self.operator not in ("", "Equal", "Exists"):
            return f"{self.operator!r} is not a toleration operator; write Equal or Exists"
        if self.effect and self.effect not in EFFECTS:
            return f"{self.effect!r} is not a toleration effect; write NoSchedule, PreferNoSchedule or NoExecute"
        if self.operator == "Exists" and self.value:
            return f"the toleration of {self.key!r} has both Exists and a value; drop the value"
        if self.seconds is not None and self.effect != "NoExecute":
            return f"the toleration of {self.key!r} has tolerationSeconds; that needs the effect NoExecute"
        if not self.key:
            return None if self.operator == "Exists" else "a toleration has no key; give it one, or the operator Exists"
        return _pair_problem("toleration", self.key, self.value)

    def manifest(self) -> Json:
        texts = {"key": self.key, "operator": self.operator, "value": self.value, "effect": self.effect}
        seconds = {} if self.seconds is None else {"tolerationSeconds": self.seconds}
        return {name: text for name, text in texts.items() if text} | seconds


def _pair_problem(what: str, key: str, value: str) -> str | None:
    if problem := label_key_problem(key):
        return f"the {what} key {key!r} {problem}"
    if problem := label_value_problem(value):
        return f"the {what} value {value!r} {problem}"
    return None
