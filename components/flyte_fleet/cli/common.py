"""What the commands share: their common arguments, and how they end."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, NoReturn, TextIO

import typer

from flyte_fleet.findings import FleetError, has_errors
from flyte_fleet.report.json_form import as_json
from flyte_fleet.report.markdown import as_markdown
from flyte_fleet.report.model import Findings, Report, plural
from flyte_fleet.report.text import as_text, findings_text

if TYPE_CHECKING:
    from flyte_fleet.assessment import Assessment

ERRORS_FOUND = 1
BAD_INPUT = 2


class Format(StrEnum):
    text = "text"
    markdown = "markdown"
    json = "json"


def stack_names(incomplete: str) -> list[str]:
    from flyte_fleet.spec.stack import stacks_here

    try:
        return [name for name in stacks_here() if name.startswith(incomplete)]
    except FleetError:
        return []


STACK_HELP = "A stack's name, or the path of its file."
StackArgument = Annotated[str, typer.Argument(metavar="STACK", help=STACK_HELP, autocompletion=stack_names)]
FormatOption = Annotated[Format, typer.Option("--format", help="The form of the report.")]


def assess_stack(stack: str) -> Assessment:
    from flyte_fleet.assessment import assess
    from flyte_fleet.spec.stack import load_stack, locate_stack

    return assess(load_stack(locate_stack(stack)))


def finish(report: Report, format: Format) -> NoReturn:
    _write(_formatted(report, format), sys.stdout)
    failed = has_errors(report.findings) if report.failed is None else report.failed
    raise typer.Exit(ERRORS_FOUND if failed else 0)


@contextmanager
def refusing_bad_input(format: Format) -> Iterator[None]:
    """Faults always go to standard error. A program that asked for another format gets them in that too."""
    try:
        yield
    except FleetError as error:
        _write(findings_text(error.findings, _wants_colour(sys.stderr)), sys.stderr)
        if format != Format.text:
            verdict = f"The command cannot go on: {plural(len(error.findings), 'fault')}."
            _write(_formatted(Report(verdict, [Findings()], error.findings), format), sys.stdout)
        raise typer.Exit(BAD_INPUT) from None


def _formatted(report: Report, format: Format) -> str:
    if format == Format.text:
        return as_text(report, _wants_colour(sys.stdout))
    return as_json(report) if format == Format.json else as_markdown(report)


def _wants_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def _write(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
