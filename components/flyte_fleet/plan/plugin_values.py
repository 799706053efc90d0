"""`flyte.plugins`: the values that switch each plugin on, and that let the server manage its jobs."""

from __future__ import annotations

from flyte_fleet.documents.document import dig
from flyte_fleet.flyte.chart import EXTRA_RULES
from flyte_fleet.flyte.plugins import built_in_plugins, server_rules
from flyte_fleet.flyte.values import INLINE
from flyte_fleet.plan.overlay_builder import OverlayBuilder, appended

_IN_CHART = ("enabled_plugins", "tasks", "task-plugins")
_IN_INLINE = (*INLINE, "tasks", "task-plugins")
_ENABLED = "enabled-plugins"
_BY_TASK_TYPE = "default-for-task-types"


def add_plugins(overlay: OverlayBuilder) -> None:
    version, plugins = overlay.declaration.flyte_version, sorted(set(overlay.declaration.spec.flyte.plugins))
    if not plugins:
        return
    overlay.extend_list(EXTRA_RULES, [rule for plugin in plugins for rule in server_rules(plugin, version)])
    # Flyte 2 loads every plugin, and gives each the task type of its name.
    if version.major > 1:
        return

    def path_of(option: str) -> tuple[str, ...]:
        # Flyte reads the inline config last, so a list there replaces the one under enabled_plugins.
        is_inline = overlay.chart.setting(*_IN_INLINE[len(INLINE) :], option) is not None
        return (*(_IN_INLINE if is_inline else _IN_CHART), option)

    theirs = dig(overlay.user, *path_of(_ENABLED))
    # An empty list enables every plugin.
    if theirs != []:
        overlay.claim(path_of(_ENABLED), appended(theirs or built_in_plugins(version), list(plugins)))
    by_type = dig(overlay.user, *path_of(_BY_TASK_TYPE))
    if isinstance(by_type, list):
        mapped = {task_type for entry in by_type if isinstance(entry, dict) for task_type in entry}
        overlay.extend_list(path_of(_BY_TASK_TYPE), [{plugin: plugin} for plugin in plugins if plugin not in mapped])
    else:
        for plugin in plugins:
            overlay.claim((*path_of(_BY_TASK_TYPE), plugin), dig(by_type, plugin) or plugin)
