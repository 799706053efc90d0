"""Looking up a cloud's machine types. Each cloud lists them, with their sources, in its machines.csv."""

from __future__ import annotations

import csv
import re
from collections.abc import Mapping
from difflib import SequenceMatcher, get_close_matches
from functools import cached_property
from pathlib import Path

from flyte_fleet.hardware.cards import CARDS, Card
from flyte_fleet.hardware.machine import Machine

_SUGGESTIONS = 3


class Catalogue:
    """The patterns are regular expressions for a machine type's name in lower case."""

    table: Path
    # Its first group is the size: the 12 of g5.12xlarge, g2-standard-12 or Standard_NC12s_v3.
    size_pattern: str
    arm_pattern: str
    # For each family whose accelerators are not NVIDIA GPUs, what it has instead.
    other_accelerators: Mapping[str, str]
    # What every name starts with. Comparisons skip it, or any two names would look alike.
    prefix = ""

    def find(self, name: str) -> Machine | None:
        """Return the machine type, whatever the name's case. The result has the cloud's own spelling."""
        row = self._rows.get(name.lower())
        return None if row is None else self._read(row)

    def names(self) -> list[str]:
        """Return every name, by family and then by size."""
        return [row["name"] for row in self._rows.values()]

    def nearest(self, name: str) -> list[str]:
        """Return the closest sizes of the same family, then the closest spellings. The list may be empty."""
        wanted = self._stem(name)
        known = [key.removeprefix(self.prefix) for key in self._rows]
        family, size = self._family_and_size(wanted)

        def distance(other: str) -> tuple[int, float]:
            return abs(self._family_and_size(other)[1] - size), -SequenceMatcher(None, wanted, other).ratio()

        nearest = sorted((other for other in known if self._family_and_size(other)[0] == family), key=distance)
        if len(nearest) < _SUGGESTIONS:
            nearest += get_close_matches(wanted, [other for other in known if other not in nearest], _SUGGESTIONS)
        return [self._rows[self.prefix + other]["name"] for other in nearest[:_SUGGESTIONS]]

    def other_accelerator(self, name: str) -> str | None:
        """Return the machine type's accelerators, such as `TPUs`, if they are not NVIDIA GPUs."""
        stem = self._stem(name)
        return next((what for pattern, what in self.other_accelerators.items() if re.match(pattern, stem)), None)

    def guess(self, name: str, vcpus: int, memory_mib: int, gpus: int, card: Card | None) -> Machine:
        """Return a machine type that the table lacks. What the caller cannot say is inferred from the name."""
        is_arm = re.match(self.arm_pattern, name.lower())
        return Machine(name, vcpus, memory_mib, gpus, card, "arm64" if is_arm else "amd64")

    def _read(self, row: Mapping[str, str]) -> Machine:
        """Return the machine of one row. A cloud with more columns extends this."""
        return Machine(
            row["name"],
            int(row["vcpus"]),
            int(row["memory_mib"]),
            gpus=int(row["gpus"] or 0),
            card=CARDS[row["card"]] if row["card"] else None,
            arch="arm64" if row["arch"] == "arm64" else "amd64",
        )

    @cached_property
    def _rows(self) -> Mapping[str, Mapping[str, str]]:
        with self.table.open(encoding="utf-8", newline="") as table:
            return {row["name"].lower(): row for row in csv.DictReader(line for line in table if line[0] != "#")}

    def _stem(self, name: str) -> str:
        return name.strip().lower().removeprefix(self.prefix)

    def _family_and_size(self, name: str) -> tuple[str, int]:
        match = re.search(self.size_pattern, name)
        if match is None:
            return name, 0
        return name[: match.start()] + name[match.end() :], int(match[1] or 1)
