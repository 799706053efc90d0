"""A problem in an install, the edits that fix it, and how both become a finding."""

from __future__ import annotations

import shlex
from dataclasses import dataclass, field, replace

from flyte_fleet.documents.dump import dump
from flyte_fleet.documents.secrets import MASK, without_secrets
from flyte_fleet.findings import Finding, Where
from flyte_fleet.findings.ids import SEVERITY_OF, finding
from flyte_fleet.flyte.options import K8S, K8S_OPTIONS
from flyte_fleet.flyte.written import Edits, Keys, WrittenConfig

# A fix may print the values of these options and of the placement options. Any other may hold a credential.
_SHOWN = ("default-annotations", "default-labels")


@dataclass(frozen=True)
class Problem:
    id: str
    message: str
    advice: str
    where: Where = field(default_factory=Where)
    edits: Edits = field(default_factory=dict)
    # Commands or a line of Python, for a problem that no config edit fixes.
    paste: str = ""

    @property
    def is_error(self) -> bool:
        return SEVERITY_OF[self.id] == "error"

    def finding(self, written: WrittenConfig) -> Finding:
        advice, snippet = self.advice, self.paste
        if self.edits and all(_may_show(path, value) for path, value in self.edits.items()):
            text = dump(written.snippet(self.edits)).rstrip()
            homes = {home.file for home, _ in map(written.home, self.edits) if home.in_config_map}
            if MASK not in text:
                snippet = text
                advice += "".join(f" In the ConfigMap's {name}:" for name in sorted(homes))
        # The advice must stay on one line, even if a user's key contains a line break.
        fix = "\n".join(filter(None, (" ".join(advice.splitlines()), snippet)))
        return finding(self.id, self.message, fix, replace(self.where, path=tuple(map(shown_key, self.where.path))))


def _may_show(path: Keys, value: object) -> bool:
    if any(shown_key(key) != key for key in path):
        return False
    if value is None:
        return True
    steps = ".".join(path).lower().split(".")
    if tuple(steps[:2]) != K8S or len(steps) < 3:
        return steps[0] == "task_resources"
    if steps[2] in _SHOWN:
        return bool(without_secrets(value, steps[2]) == value)
    # A device class contains a whole pod template, which may hold a credential.
    return is_placement(steps[2]) and steps[2] != "accelerator-device-classes"


def is_placement(option: str) -> bool:
    return option in K8S_OPTIONS and K8S_OPTIONS[option].placement


def shown_key(key: str | int) -> str | int:
    """Return a key that is safe to print. If the space after a colon is missing, the value is part of the key."""
    if isinstance(key, int):
        return key
    for at, char in enumerate(key):
        if char in ":=" and not key.startswith("//", at + 1):
            return f"{key[: at + 1]}..."
    return key


def command(*words: str) -> str:
    return shlex.join(words)
