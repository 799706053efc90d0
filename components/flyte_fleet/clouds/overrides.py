"""Checking a pool's `overrides`: raw arguments for the cloud's provider, in snake_case or camelCase."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from flyte_fleet.findings import KeyPath

# The path of a faulty key, the cause and the fix.
KeyProblem = tuple[KeyPath, str, str]

FLEET_NAMES_POOLS = "the fleet names each pool, so that a replacement can exist beside it"
FLEET_CHOOSES_IMAGE = "the fleet chooses the image and the driver that fit the machine"

# Maps whose keys the user chooses. They are not argument names, so they are not folded.
FREE_MAPS = frozenset({"tags", "metadata", "resourcelabels", "resourcemanagertags", "sysctls"})
_AUTOSCALER_TAG = re.compile(r"k8s\.io[/_]cluster-autoscaler[/_]node-template[/_]", re.IGNORECASE)
_PLAIN = (str, int, float, list, tuple, type(None))


@dataclass(frozen=True)
class OverrideRules:
    # The arguments that the proof relies on, each with the fix to show a user who overrides it.
    refused: Mapping[str, str]
    # The arguments that the cloud applies to running nodes. All others are hashed into the pool's name.
    in_place: tuple[str, ...]

    def problems(self, overrides: Mapping[str, Any]) -> Iterator[KeyProblem]:
        """Yield each override that would make the nodes differ from those that were checked."""
        refused = {tuple(map(fold, path.split("."))): fix for path, fix in self.refused.items()}
        return _problems(overrides, (), refused)


def set_by(key: str, *paths: str) -> dict[str, str]:
    """Refuse these arguments, and point to the stack-file key that sets them."""
    return dict.fromkeys(paths, f"Remove it, and set `{key}` instead.")


def because(reason: str, *paths: str) -> dict[str, str]:
    """Refuse these arguments, and give the reason."""
    return dict.fromkeys(paths, f"Remove it: {reason}.")


def overridden(overrides: Mapping[str, Any], *paths: str) -> Iterator[KeyPath]:
    """Yield the path from the pool, as the user spelt it, of each of these dotted arguments that the overrides set."""
    for path in paths:
        block: Any = overrides
        found: KeyPath = ("overrides",)
        for name in path.split("."):
            spelt = [key for key in block if fold(key) == fold(name)] if isinstance(block, Mapping) else []
            if not spelt:
                break
            block, found = block[spelt[0]], (*found, spelt[0])
        else:
            yield found


def set_twice(overrides: Mapping[str, Any], key: str, *paths: str) -> Iterator[KeyProblem]:
    """Yield an error for each of these arguments that the overrides set although the pool's key decides it."""
    for path in overridden(overrides, *paths):
        yield path, f"{key} and this override both decide {path[-1]}", f"Remove the override, or remove `{key}`."


def fold(name: object) -> str:
    """Return an argument's name in a form that is the same for `vm_size` and `vmSize`."""
    return str(name).replace("_", "").lower()


def _problems(block: Mapping[str, Any], at: KeyPath, refused: Mapping[tuple[str, ...], str]) -> Iterator[KeyProblem]:
    spelt: dict[str, str] = {}
    for name, value in block.items():
        path = (*at, name)
        folded = tuple(map(fold, path))
        if (first := spelt.setdefault(fold(name), name)) != name:
            yield path, f"this is {first} again, in another spelling", "Keep one of the two."
        elif folded in refused:
            yield path, f"overriding {name} would make the nodes differ from those that were checked", refused[folded]
        elif folded == ("tags",) and isinstance(value, Mapping):
            for tag in filter(_AUTOSCALER_TAG.match, map(str, value)):
                yield (*path, tag), "the fleet sets the autoscaler's node-template tags", "Remove this tag."
        elif isinstance(value, Mapping):
            if fold(name) not in FREE_MAPS:
                yield from _problems(value, path, refused)
        elif any(key[: len(folded)] == folded for key in refused):
            cause = "must be a map" if isinstance(value, _PLAIN) else "cannot be an Output or a secret as a whole"
            yield path, f"{name} {cause}, since the fleet sets part of it", "Write each argument under it by name."
