"""A report, independent of its format. Its strings are plain text, and each format escapes them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from flyte_fleet.documents.document import Json
from flyte_fleet.findings import SEVERITIES, Finding


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Code:
    text: str
    language: str = ""


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    # Positions of columns that hold code to paste, which is never wrapped.
    code_columns: tuple[int, ...] = ()


@dataclass(frozen=True)
class Findings:
    """Marks the place among the blocks at which the report's findings are printed."""


Block = Heading | Paragraph | Code | Table | Findings


@dataclass(frozen=True)
class Report:
    # One line that sums up the report. Markdown starts with it. Text ends with it, just above the reader's prompt.
    verdict: str
    blocks: Sequence[Block]
    findings: Sequence[Finding] = ()
    # The keys of the JSON form, other than `findings`.
    data: Json = field(default_factory=dict)
    # Whether to exit with 1. None leaves that to the findings.
    failed: bool | None = None
    # Start the text with the verdict too, for a report that answers one question.
    verdict_first: bool = False


def plural(count: int, noun: str) -> str:
    """Return the count with its noun, such as `1 pool` or `2 pools`."""
    return f"{count} {noun}{'' if count == 1 else 's'}"


def tally(findings: Iterable[Finding]) -> str:
    """Return the counts by severity, such as `1 error, 2 warnings`."""
    counts = Counter(finding.severity for finding in findings)
    return ", ".join(plural(counts[severity], severity) for severity in SEVERITIES if counts[severity])
