"""Formats a report as text, for a terminal or a log."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from flyte_fleet.commands.output.model import Block, Code, Findings, Heading, Paragraph, Report, Table
from flyte_fleet.findings import Finding, printable

_COLOURS = {"error": "1;31", "warning": "1;33", "note": "1;36"}
_BOLD = "1"
# A cell longer than this does not widen its column. It only shifts the rest of its own row.
_WIDEST_COLUMN = 44


def as_text(report: Report, colour: bool = False) -> str:
    """Return the report as plain text, with ANSI colours if `colour` is set."""
    parts = ["\n".join(_lines(block, report.findings, colour)) for block in report.blocks]
    verdict = _styled(printable(report.verdict), _BOLD, colour)
    return "\n\n".join(filter(None, (verdict, *parts) if report.verdict_first else (*parts, verdict)))


def findings_text(findings: Sequence[Finding], colour: bool = False) -> str:
    def styled(finding: Finding) -> str:
        label = f"{finding.severity} [{finding.id}]"
        return str(finding).replace(label, _styled(label, _COLOURS[finding.severity], colour), 1)

    return "\n".join(map(styled, findings))


def _styled(text: str, style: str, colour: bool) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if colour and text else text


def _lines(block: Block, findings: Sequence[Finding], colour: bool) -> Iterator[str]:
    match block:
        case Heading(text):
            yield _styled(printable(text), _BOLD, colour)
        case Paragraph(text):
            yield printable(text)
        case Code(text):
            yield from (f"  {printable(line)}" for line in text.splitlines())
        case Findings():
            yield findings_text(findings, colour)
        case Table(header, rows) if rows:
            cells = [[printable(cell) for cell in row] for row in (header, *rows)]
            widths = [
                max(len(cell) for cell in column if len(cell) <= _WIDEST_COLUMN) for column in zip(*cells, strict=True)
            ]
            for position, row in enumerate(cells):
                line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
                yield f"  {_styled(line, _BOLD, colour and not position)}"
