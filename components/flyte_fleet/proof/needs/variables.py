"""Checks of the environment variables that tell a task where the bucket and Flyte's server are."""

from __future__ import annotations

import re
from collections.abc import Iterator

from flyte_fleet.documents.document import nested
from flyte_fleet.findings import Finding, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.flyte.chart import STORAGE
from flyte_fleet.flyte.tpl import is_unknown
from flyte_fleet.flyte.values import INLINE_K8S
from flyte_fleet.proof.needs.providers import StorageProvider
from flyte_fleet.proof.needs.release import Release, with_values

_VARIABLES = (*INLINE_K8S, "default-env-vars")
_SERVER_ADDRESS = "_U_EP_OVERRIDE"
# The address of a release's own Service. Any other address, such as an ingress, is the user's choice.
_SERVICE = re.compile(r"(?:\w+:/+)?([\w-]+-http)\.([\w-]+)(?:\.svc(?:\.cluster\.local)?)?:(\d+)")


def check_storage_variables(release: Release, provider: StorageProvider) -> Iterator[Finding]:
    """Yield a warning if a variable that locates the bucket is missing, or disagrees with the storage values."""
    chart, missing = release.chart, dict[str, str]()
    given = chart.task_map(_VARIABLES[-1])
    for name, setting in provider.task_variables.items():
        key, wanted = ".".join((*provider.path, setting)), chart.value(*provider.path, setting)
        # Helm fills this in, so it stays right when the setting changes.
        reference = f"{{{{ .Values.{key} }}}}"
        if not release.task_may_have_variable(name):
            # With task_identity, the fleet adds the variable as soon as the setting has a value.
            missing |= {name: reference} if wanted or release.flyte.task_identity is None else {}
        elif _is_known(wanted) and _is_known(given.get(name)) and str(given[name]) != str(wanted):
            message = f"tasks get {name}={given[name]}, but {key} is {wanted}, so they look for the bucket elsewhere"
            yield _stale(release, message, reference)
    if missing:
        message = (
            f"tasks lack the variable {listed(list(missing))}, and the Flyte SDK cannot open the bucket without it"
        )
        entries = [{name: value} for name, value in (missing | chart.server_variables).items() if name not in given]
        advice = "add these entries, and write your own in this list form too:" if given else "add this to your values:"
        has_identity = release.flyte.task_identity is not None
        advice = advice.capitalize() if has_identity else f"Set flyte.task_identity, and the fleet adds it. Or {advice}"
        where = release.where(*(_VARIABLES if given else (*STORAGE, "provider")))
        yield finding("task-variable-missing", message, with_values(advice, nested(_VARIABLES, entries)), where)


def check_server_address(release: Release) -> Iterator[Finding]:
    """Yield a warning if Flyte 2's tasks are sent to the Service of another release, namespace or port."""
    given = release.chart.task_map(_VARIABLES[-1]).get(_SERVER_ADDRESS)
    wanted = release.chart.server_variables.get(_SERVER_ADDRESS)
    theirs, ours = _SERVICE.fullmatch(str(given)), _SERVICE.fullmatch(str(wanted))
    if theirs and ours and theirs.groups() != ours.groups():
        message = f"tasks get {_SERVER_ADDRESS}={given}, but this release's server is at {wanted}"
        yield _stale(release, message, ours[0])


def _stale(release: Release, message: str, value: str) -> Finding:
    if release.flyte.task_identity is None:
        fix = f"In default-env-vars, change its value to '{value}'"
    else:
        fix = "Remove it from default-env-vars. Since flyte.task_identity is set, the fleet adds the right value."
    return finding("task-variable-stale", message, fix, release.where(*_VARIABLES))


def _is_known(value: object) -> bool:
    return isinstance(value, str | int) and value != "" and not is_unknown(value)
