"""What the product says about an input: findings, their places, and the error that carries them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

Severity = Literal["error", "warning", "note"]
KeyPath = tuple[str | int, ...]

BAD_INPUT = "bad-input"
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


@dataclass(frozen=True)
class Where:
    """A place in the user's input. Arguments passed from Python have a path and no file."""

    file: str | None = None
    line: int | None = None
    path: KeyPath = ()

    @property
    def key(self) -> str:
        return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path).removeprefix(".")

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.file and self.line else self.file or ""
        return f"{place} ({self.key})" if place and self.path else place or self.key


@dataclass(frozen=True)
class Finding:
    id: str
    severity: Severity
    message: str
    fix: str
    where: Where = Where()
    pool: str | None = None

    def __str__(self) -> str:
        place = f"{self.where}: " if str(self.where) else ""
        return f"{printable(f'{place}{self.severity} [{self.id}] {self.message}')}\n{self._fix_block()}".rstrip()

    def _fix_block(self) -> str:
        lines = [printable(line) for line in self.fix.splitlines()]
        return "  fix: " + "\n    ".join(lines) if lines else ""


class FleetError(Exception):
    """The declaration is faulty, or a promise does not hold. `findings` has every cause."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = tuple(findings)
        super().__init__("\n".join(map(str, self.findings)))


def fault(where: Where, message: str, fix: str) -> Finding:
    """Input that cannot be used at all, as opposed to input that breaks a promise."""
    return Finding(BAD_INPUT, "error", message, fix, where)


def raise_faults(faults: Iterable[Finding]) -> None:
    """Raise all the faults together, in the order of their files, if there are any."""
    ordered = sorted(dict.fromkeys(faults), key=lambda found: (found.where.file or "", found.where.line or 0))
    if ordered:
        raise FleetError(ordered)


def has_errors(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def by_severity(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(dict.fromkeys(findings), key=lambda finding: SEVERITIES.index(finding.severity))


def printable(text: str) -> str:
    """Users' text must not move the cursor, or start a line that a terminal or a CI runner obeys."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def nearest(word: str, known: Iterable[str], most: int = 3, cutoff: float = 0.6) -> list[str]:
    by_lower_case = {name.lower(): name for name in known}
    return [by_lower_case[match] for match in get_close_matches(word.lower()[:100], by_lower_case, most, cutoff)]


def listed(names: Sequence[str], most: int = 6, last: str = "and") -> str:
    """`a, b and c`, cut short so that a message stays readable on a large fleet."""
    if len(names) > most:
        return f"{', '.join(names[:most])} {last} {len(names) - most} more"
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if len(names) > 1 else "".join(names)
