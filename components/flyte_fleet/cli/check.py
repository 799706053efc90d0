"""`flyte-fleet check`."""

from __future__ import annotations

from flyte_fleet.cli.common import Format, FormatOption, StackArgument, assess_stack, finish, refusing_bad_input


def check(stack: StackArgument, format: FormatOption = Format.text) -> None:
    """Prove the promises and the workloads, and show which task runs where."""
    from flyte_fleet.report.check import check_report

    with refusing_bad_input(format):
        finish(check_report(assess_stack(stack)), format)
