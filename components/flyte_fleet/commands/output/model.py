"""A report, before it has a format. All its strings are plain text: each format escapes them."""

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
    """Where the report's findings stand among its blocks."""


Block = Heading | Paragraph | Code | Table | Findings


@dataclass(frozen=True)
class Report:
    # One line. It leads in Markdown, and ends the text, where a terminal's reader looks.
    verdict: str
    blocks: Sequence[Block]
    findings: Sequence[Finding] = ()
    # The JSON form, beside `findings`.
    data: Json = field(default_factory=dict)
    # Whether to exit with 1, where that does not follow from the findings.
    failed: bool | None = None


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def tally(findings: Iterable[Finding]) -> str:
    """Such as `1 error, 2 warnings`."""
    counts = Counter(finding.severity for finding in findings)
    return ", ".join(plural(counts[severity], severity) for severity in SEVERITIES if counts[severity])
