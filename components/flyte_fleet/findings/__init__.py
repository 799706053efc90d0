"""Findings: what is wrong with an input, where it is and how to fix it, and the errors that carry them."""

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
        """Return the path as text, such as `pools.gpu.taints[0]`."""
        return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path).removeprefix(".")

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.file and self.line else self.file or ""
        return f"{place} ({self.key})" if place and self.path else place or self.key


@dataclass(frozen=True)
class Finding:
    """One error, warning or note about a fleet. `str()` gives the text that the commands print."""

    id: str
    """A stable name, such as `pool-unreachable`. Test this, and not the message."""
    severity: Severity
    """An error stops the update. A warning or a note does not."""
    message: str
    """What is wrong."""
    fix: str
    """What to change."""
    where: Where = Where()
    """The file, line and key, as far as they are known."""
    pool: str | None = None
    """The pool that the finding is about, if any."""

    def __str__(self) -> str:
        place = f"{self.where}: " if str(self.where) else ""
        return f"{printable(f'{place}{self.severity} [{self.id}] {self.message}')}\n{self._fix_block()}".rstrip()

    def _fix_block(self) -> str:
        lines = [printable(line) for line in self.fix.splitlines()]
        return "  fix: " + "\n    ".join(lines) if lines else ""


class FleetError(Exception):
    """The fleet's config is invalid, or it fails the check. `findings` lists every cause."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = tuple(findings)
        super().__init__("\n".join(map(str, self.findings)))

    def __reduce__(self) -> tuple[object, ...]:
        # By default, copy and pickle would pass the joined text to `__init__` in place of the findings.
        return Exception.__new__, (type(self), *self.args), self.__dict__


class InvalidValue(ValueError):
    """One value cannot be used. The caller knows where the value was written, and makes the finding."""

    def __init__(self, message: str, fix: str) -> None:
        super().__init__(message, fix)
        self.message = message
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.message}; {self.fix[:1].lower()}{self.fix[1:].removesuffix('.')}"


def fault(where: Where, message: str, fix: str) -> Finding:
    """Return a `bad-input` error, for input that is too malformed to be checked any further."""
    return Finding(BAD_INPUT, "error", message, fix, where)


def raise_faults(faults: Iterable[Finding]) -> None:
    """Raise one FleetError with all the faults, sorted by file and line. Do nothing if there are none."""
    ordered = sorted(dict.fromkeys(faults), key=lambda found: (found.where.file or "", found.where.line or 0))
    if ordered:
        raise FleetError(ordered)


def has_errors(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def by_severity(findings: Iterable[Finding]) -> list[Finding]:
    """Return the findings without repeats, errors first."""
    return sorted(dict.fromkeys(findings), key=lambda finding: SEVERITIES.index(finding.severity))


def printable(text: str) -> str:
    """Escape control characters, so that a user's text cannot give commands to a terminal or a CI runner."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def nearest(word: str, known: Iterable[str], most: int = 3, cutoff: float = 0.6) -> list[str]:
    """Return the known names that are spelled most like the word, ignoring case."""
    by_lower_case = {name.lower(): name for name in known}
    return [by_lower_case[match] for match in get_close_matches(word.lower()[:100], by_lower_case, most, cutoff)]


def listed(names: Sequence[str], most: int = 6, last: str = "and") -> str:
    """Join names as `a, b and c`. Those after the first `most` are only counted."""
    if len(names) > most:
        return f"{', '.join(names[:most])} {last} {len(names) - most} more"
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if len(names) > 1 else "".join(names)
