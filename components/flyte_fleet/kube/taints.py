"""Taints, and the tolerations that let a pod past them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from flyte_fleet.documents.document import Json
from flyte_fleet.findings import InvalidValue
from flyte_fleet.kube.names import in_domain, label_key_problem, label_value_problem

EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_WRITE_AN_EFFECT = "Write NoSchedule, PreferNoSchedule or NoExecute."
_SYSTEM_DOMAINS = ("node.kubernetes.io", "cloudprovider.kubernetes.io", "cluster-autoscaler.kubernetes.io")


class Taint(NamedTuple):
    key: str
    value: str = ""
    effect: str = "NoSchedule"

    @staticmethod
    def parse(text: str) -> Taint:
        """Parse kubectl's `key=value:Effect`. Raises InvalidValue."""
        pair, colon, effect = text.rpartition(":")
        if not colon:
            raise InvalidValue(f"the taint {text!r} does not name an effect", f"Write {text + ':NoSchedule'!r}.")
        key, _, value = pair.partition("=")
        if effect not in EFFECTS:
            raise InvalidValue(f"{effect!r} is not a taint effect", _WRITE_AN_EFFECT)
        _check_key_and_value("taint", key, value)
        return Taint(key, value, effect)

    @staticmethod
    def from_manifest(manifest: Mapping[str, Any]) -> Taint:
        return Taint(manifest.get("key") or "", manifest.get("value") or "", manifest.get("effect") or "")

    @property
    def repels(self) -> bool:
        """Return whether the scheduler keeps off every pod that does not tolerate the taint."""
        return self.effect != "PreferNoSchedule"

    @property
    def is_system_taint(self) -> bool:
        """Return whether Kubernetes or an autoscaler sets and clears the taint, as on a cordoned node."""
        return any(in_domain(self.key, domain) for domain in _SYSTEM_DOMAINS)

    def toleration(self) -> Toleration:
        """Return the toleration that matches this taint and no other."""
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

    def validate(self) -> None:
        """Raise InvalidValue if the API server would reject a pod that has this toleration."""
        if self.operator not in ("", "Equal", "Exists"):
            raise InvalidValue(f"{self.operator!r} is not a toleration operator", "Write Equal or Exists.")
        if self.effect and self.effect not in EFFECTS:
            raise InvalidValue(f"{self.effect!r} is not a toleration effect", _WRITE_AN_EFFECT)
        if self.operator == "Exists" and self.value:
            raise InvalidValue(f"the toleration of {self.key!r} has both Exists and a value", "Drop the value.")
        if self.seconds is not None and self.effect != "NoExecute":
            message = f"the toleration of {self.key!r} has tolerationSeconds, which needs the effect NoExecute"
            raise InvalidValue(message, "Set that effect, or remove tolerationSeconds.")
        if self.key:
            _check_key_and_value("toleration", self.key, self.value)
        elif self.operator != "Exists":
            raise InvalidValue("a toleration has no key", "Give it one, or the operator Exists.")

    def problem(self) -> str | None:
        """Return why the API server would reject a pod that has this toleration, or None."""
        try:
            self.validate()
        except InvalidValue as error:
            return str(error)
        return None

    def manifest(self) -> Json:
        texts = {"key": self.key, "operator": self.operator, "value": self.value, "effect": self.effect}
        seconds = {} if self.seconds is None else {"tolerationSeconds": self.seconds}
        return {name: text for name, text in texts.items() if text} | seconds


def _check_key_and_value(what: str, key: str, value: str) -> None:
    if problem := label_key_problem(key):
        raise InvalidValue(f"the {what} key {key!r} {problem}", "Choose another key.")
    if problem := label_value_problem(value):
        raise InvalidValue(f"the {what} value {value!r} {problem}", "Choose another value.")
