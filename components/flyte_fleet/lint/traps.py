"""The traps that the config alone shows, for `doctor`, `explain` and `check` alike."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from flyte_fleet.documents.document import dig
from flyte_fleet.findings import Finding
from flyte_fleet.flyte.config import FlyteConfig
from flyte_fleet.flyte.layouts import written_config
from flyte_fleet.flyte.options import K8S
from flyte_fleet.flyte.task import Rejected
from flyte_fleet.flyte.values import INLINE
from flyte_fleet.flyte.written import Edits, WrittenConfig
from flyte_fleet.lint import text_traps
from flyte_fleet.lint.causes import Cause
from flyte_fleet.lint.devices import device_traps
from flyte_fleet.lint.option_traps import TASK_RESOURCES, Options
from flyte_fleet.placement.installation import Installation

# The fleet adds its own entries to the user's in these. Any other option that it changes, it replaces.
_APPENDED = ("default-tolerations", "interruptible-tolerations", "resource-tolerations", "default-affinity")


def config_findings(installation: Installation, proven: Sequence[Finding] = ()) -> list[Finding]:
    """The traps in the user's own values of a stack, less those that the proof has `proven` in its own way."""
    written = written_config(
        installation.value_sources,
        installation.flyte_version,
        installation.release,
        installation.namespace,
        fragments=False,
    )
    final = dig(installation.values, *INLINE, *K8S)
    replaced = [
        option
        for option, value in (final.items() if isinstance(final, dict) else ())
        if option not in _APPENDED and value != written.get(*K8S, option)
    ]
    known = {"config-rejected"} | ({"invalid-rule"} if any(found.id == "pod-denied" for found in proven) else set())
    return [cause.finding(written) for cause in find_traps(written, replaced=replaced) if cause.id not in known]


def find_traps(written: WrittenConfig, on_nodes: Collection[str] = (), replaced: Collection[str] = ()) -> list[Cause]:
    options = Options(written, on_nodes, replaced)
    stoppers, config = _stoppers(written, options.mends)
    stopped_at = {(cause.where.file, cause.where.line) for cause in stoppers}
    return [
        *text_traps.pasted(written, options.mends),
        *stoppers,
        *text_traps.chart_traps(written),
        *(cause for cause in text_traps.duplicates(written) if (cause.where.file, cause.where.line) not in stopped_at),
        *options.causes,
        *text_traps.misplaced(written),
        *(device_traps(written, config, "accelerator-devices" not in replaced) if config else ()),
    ]


def _stoppers(written: WrittenConfig, mends: dict[str, Edits]) -> tuple[list[Cause], FlyteConfig | None]:
    """Why Flyte does not start. It stops at the first fault, so each is mended to find the next."""
    causes: list[Cause] = []
    state = written
    while True:
        try:
            return causes, state.load()
        except Rejected as error:
            name, *path = error.path or ("",)
            words = ".".join(map(str, path)).lower().split(".")
            edits = mends.get(TASK_RESOURCES if words[0] == TASK_RESOURCES else "".join(words[2:3]), {})
            cause = Cause("config-rejected", error.message, "Correct it.", written.where_in(str(name), tuple(path)))
        if causes and edits and causes[-1].edits == edits:
            return [*causes[:-1], replace(causes[-1], edits={}, advice=cause.advice)], None
        if not edits or any(known.edits == edits for known in causes):
            return [*causes, cause], None
        causes.append(replace(cause, advice="Write it in a form that loads.", edits=edits))
        state = state.edited(edits)
