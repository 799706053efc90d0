"""Whether Flyte's server is told where its database is, and how to log in."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from flyte_fleet.documents.document import dig, nested
from flyte_fleet.findings import Finding
from flyte_fleet.findings.ids import finding
from flyte_fleet.flyte.tpl import is_unknown
from flyte_fleet.proof.needs.release import Release, with_values
from flyte_fleet.spec.stack import NAMESPACE

_CHARTS_HOST = "127.0.0.1"
_OWN_POD = (_CHARTS_HOST, "localhost", "::1")
# Any of these may put a database, or a proxy for one, on the server's own address.
_BESIDE_THE_SERVER = (("sidecars",), ("initContainers",), ("preInitContainers",), ("extraPodSpec", "hostNetwork"))


def check_database(release: Release) -> Iterator[Finding]:
    chart, key = release.chart, release.chart.database_key
    host = _option(release, "host") or _CHARTS_HOST
    if host in _OWN_POD and not any(chart.value("deployment", *path) for path in _BESIDE_THE_SERVER):
        message = f"the database's host is {host}, which is the server's own pod, so Flyte waits for ever at its start"
        example = nested(key, {"host": "HOST", "dbname": "flyte", "username": "USER", "options": "sslmode=require"})
        fix = with_values("Name your Postgres server in your values:", example)
        yield finding("no-database", message, fix, release.where(*key, "host"))
    if not _has_password(release) and not password_to_set(release):
        message = "the database has no password, so Flyte's server cannot log in"
        fix = f"Set it, or accept this warning if the database needs none:\n{_command(release)}"
        yield finding("no-database-password", message, fix, release.where(*key, "password"))


def password_to_set(release: Release) -> str | None:
    """Return the command that sets the password, if the stack file holds its place with an empty secret value."""
    path = (*release.chart.database_key, "password")
    is_in_a_file = release.declaration.source.where("flyte", "secret_values").line
    is_blank = is_in_a_file and dig(release.flyte.secret_values, *path) == ""
    return _command(release) if is_blank and not _has_other_login(release) else None


def _has_password(release: Release) -> bool:
    path = (*release.chart.database_key, "password")
    is_set = bool(release.chart.value(*path)) and dig(release.flyte.secret_values, *path) != ""
    return is_set or _has_other_login(release)


def _has_other_login(release: Release) -> bool:
    options = _option(release, "options") or ""
    in_options = is_unknown(options) or any(word in str(options) for word in ("password=", "passfile=", "sslcert="))
    in_config = _inline_option(release, "password") or _option(release, "passwordPath")
    return bool(in_config) or in_options or release.server_may_have_variable("PASS")


def _inline_option(release: Release, name: str) -> Any:
    section = ("database",) if release.chart.version.major == 1 else ("runs", "database")
    return release.chart.setting(*section, "postgres", name)


def _option(release: Release, name: str) -> Any:
    """The inline config is read last, so it wins."""
    return _inline_option(release, name) or release.chart.value(*release.chart.database_key, name)


def _command(release: Release) -> str:
    key = ".".join((*release.chart.database_key, "password"))
    return f"pulumi config set --secret --path '{NAMESPACE}:flyte.secret_values.{key}'"
