"""Which stacks a pull request changes, and the check and the diff of each."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from flyte_fleet.commands.check.report import check_report
from flyte_fleet.commands.diff.compare import compare
from flyte_fleet.commands.diff.git import Revision
from flyte_fleet.commands.diff.loading import sides_at, stack_at, stack_on_disk, stacks_at
from flyte_fleet.commands.diff.report import diff_report
from flyte_fleet.commands.diff.sides import values_files
from flyte_fleet.commands.output.model import Findings, Report, plural
from flyte_fleet.documents.document import dig
from flyte_fleet.findings import FleetError, has_errors
from flyte_fleet.spec.stack import stacks_here

# A change of any of these can change every stack.
PROGRAM = ("Pulumi.yaml", "__main__.py", "components", "pyproject.toml", "requirements.txt", "requirements.lock")


@dataclass(frozen=True)
class Review:
    stack: str
    diff: Report
    # None where the stack is deleted, or cannot be read.
    check: Report | None

    @property
    def passes(self) -> bool:
        return not has_errors(self.diff.findings)

    @property
    def can_preview(self) -> bool:
        return self.check is not None and not has_errors(self.check.findings)


def program_changed(base: Revision) -> bool:
    changed = base.changed_files()
    return any(_is_touched(Path(name), changed) for name in PROGRAM)


def changed_stacks(base: Revision) -> dict[str, Path]:
    """By name, the file of each, which for a deleted stack is gone."""
    before, now = stacks_at(base, Path.cwd()), stacks_here()
    changed, all_change = base.changed_files(), program_changed(base)
    return {
        name: path
        for name, path in sorted((before | now).items())
        if _has_fleet(base, path) and (all_change or any(_is_touched(file, changed) for file in _inputs(path)))
    }


def review(base: Revision, stack: str, path: Path) -> Review:
    try:
        old, new = sides_at(base, path)
    except FleetError as error:
        verdict = f"The stack cannot be used: {plural(len(error.findings), 'fault')}."
        return Review(stack, Report(verdict, [Findings()], error.findings), None)
    # The diff passes over some faults at which `check` and Pulumi stop.
    check = check_report(new.assessment) if new and not has_errors(new.findings) else None
    return Review(stack, diff_report(compare(old, new)), check)


def _has_fleet(base: Revision, path: Path) -> bool:
    """On either side. A stack that cannot be read counts, so that its fault is shown."""
    try:
        return (path.exists() and stack_on_disk(path).has_fleet()) or stack_at(base, path) is not None
    except FleetError:
        return True


def _inputs(path: Path) -> Iterator[Path]:
    """A stack that names other files than it did has changed itself, so the old list adds nothing."""
    yield path
    with suppress(FleetError):
        stack = stack_on_disk(path)
        source = stack.source()
        chart = dig(source.data, "flyte", "chart")
        names = [*values_files(source), *([chart] if isinstance(chart, str) and "://" not in chart else [])]
        yield from (stack.root / name for name in names if "\0" not in name)


def _is_touched(path: Path, changed: set[Path]) -> bool:
    """The file or folder itself, or whatever it links to."""
    places = (Path(os.path.normpath(path.absolute())), Path(os.path.realpath(path)))
    return any(file.is_relative_to(place) for place in places for file in changed)
