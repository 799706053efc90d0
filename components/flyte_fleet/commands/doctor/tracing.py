"""From a task that does not run to its root causes, each found once the one before it is mended."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from flyte_fleet.commands.doctor.cluster import Group
from flyte_fleet.commands.doctor.obstacles import distance, obstacle
from flyte_fleet.commands.doctor.trial import Trial
from flyte_fleet.flyte.task import Task
from flyte_fleet.lint.causes import Cause
from flyte_fleet.proof.wording import describe

_MOST_STEPS = 8
# Each costs a trial, and real configs have a handful.
_MOST_TRAPS = 40


class Tracer:
    """Each fix builds on those before it, so they can be pasted one after another."""

    def __init__(self, start: Trial, traps: Sequence[Cause]) -> None:
        self.start = start
        # The traps that no task has been traced to.
        self.traps = list(traps)
        self.causes: list[Cause] = []
        self._alone = [(trap, start.edited(trap.edits)) for trap in traps[:_MOST_TRAPS] if trap.edits]
        self._mended = start
        for trap, _ in self._alone:
            self._mended = self._mended.edited(trap.edits) if trap.is_error else self._mended

    def take_over(self, causes: Sequence[Cause], traps_left: Sequence[Cause]) -> None:
        """Goes on from what another tracer has found."""
        self.causes, self.traps = list(causes), list(traps_left)
        for cause in causes:
            self._mended = self._mended.edited(cause.edits)

    def trace(self, task: Task, target: Group | None = None, warning: str | None = None) -> None:
        """With `warning`, the task may be one that nobody runs, and what stops it is reported under that id."""
        if self.start.runs(task, target):
            return
        before = distance(self.start, task, target)
        blamed = [trap for trap, alone in self._alone if distance(alone, task, target) < before]
        # Traps in one option share its edit, and the gravest of them is the cause.
        blamed = [one for one in blamed if one.is_error or not any(o.is_error and o.edits == one.edits for o in blamed)]
        for trap in blamed:
            if trap in self.traps and not warning:
                self.traps.remove(trap)
                message = f"{trap.message}. That stops a task ({describe(task)})"
                self.causes.append(replace(trap, id=trap.id if trap.is_error else "task-stopped", message=message))
            if not trap.is_error and not self._mended.runs(task, target):
                self._mended = self._mended.edited(trap.edits)
        for _ in range(_MOST_STEPS):
            if self._mended.runs(task, target):
                return
            cause = obstacle(self._mended, task, target)
            if not self._is_told(cause):
                self.causes.append(replace(cause, id=warning) if warning and cause.is_error else cause)
            if not cause.edits:
                return
            self._mended = self._mended.edited(cause.edits)

    def _is_told(self, cause: Cause) -> bool:
        told = [*self.causes, *self.traps]
        if cause.id == "task-denied" and any(other.id == "invalid-rule" and not other.edits for other in told):
            return True
        is_alike = (other.paste == cause.paste != "" or other.edits == cause.edits != {} for other in self.causes)
        return any(is_alike) or any(other.message == cause.message for other in told)

    def bearing_on(self, task: Task) -> list[Cause]:
        """The other traps that change the task's pod, or that may."""
        pod = self.start.place(task).pod
        changing = [trap for trap, alone in self._alone if alone.place(task).pod != pod]
        return [trap for trap in self.traps if trap in changing or (trap.is_error and not trap.edits)]
