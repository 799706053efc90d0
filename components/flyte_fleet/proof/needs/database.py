"""Checks that Flyte's server is told where its database is, and how to log in."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from flyte_fleet.documents.document import dig, nested
from flyte_fleet.findings import Finding, nearest
from flyte_fleet.findings.ids import finding
from flyte_fleet.flyte.tpl import is_unknown
from flyte_fleet.proof.needs.release import Release, with_values
from flyte_fleet.spec.stack import NAMESPACE

_DEFAULT_HOST = "127.0.0.1"
_LOOPBACK = (_DEFAULT_HOST, "localhost", "::1")
# Any of these may put a database, or a proxy for one, on the loopback address of the server's pod.
_BESIDE_THE_SERVER = (("sidecars",), ("initContainers",), ("preInitContainers",), ("extraPodSpec", "hostNetwork"))
# The chart's keys, and the names that other Postgres clients have for them.
_KEYS = ("host", "port", "dbname", "username", "password", "passwordPath", "options")
_SYNONYMS = {"user": "username", "database": "dbname", "db": "dbname", "name": "dbname", "hostname": "host"}
# A URL, or a name or address that is followed by a port or a path. An IPv6 address and a socket's folder are neither.
_MORE_THAN_A_HOST = re.compile(r".*(://|@).*|([^:/]+|\[.*\]):\d+|[^/]+/.*")


def check_database(release: Release) -> Iterator[Finding]:
    """Yield a warning for a missing or malformed host, a misspelt key and a missing password."""
    chart, key = release.chart, release.chart.database_key
    host = _option(release, "host") or _DEFAULT_HOST
    if host in _LOOPBACK and not any(chart.value("deployment", *path) for path in _BESIDE_THE_SERVER):
        message = f"the database's host is {host}, which is Flyte's own pod, so the server never starts"
        example = nested(key, {"host": "HOST", "dbname": "flyte", "username": "USER", "options": "sslmode=require"})
        fix = with_values("Add this to your values, with your own Postgres server and user:", example)
        yield finding("no-database", message, fix, release.where(*key, "host"))
    if not is_unknown(host) and _MORE_THAN_A_HOST.fullmatch(str(host)):
        # A URL may hold the password, so the value is not shown.
        message = "the database's host has a port or is a URL, and Flyte takes only a host name or an IP address there"
        fix = "Keep only the name or address in `host`. The other parts go in `port`, `username` and `dbname`."
        yield finding("database-host-malformed", message, fix, release.where(*key, "host"))
    yield from _check_keys(release)
    if not _has_password(release) and not password_to_set(release):
        message = "the database has no password, so Flyte's server cannot log in"
        fix = f"Set it, or accept this warning if the database needs none:\n{_command(release)}"
        yield finding("no-database-password", message, fix, release.where(*key, "password"))


def _check_keys(release: Release) -> Iterator[Finding]:
    path = release.chart.database_key
    written = release.chart.value(*path)
    for key in map(str, written if isinstance(written, dict) else ()):
        meant = _SYNONYMS.get(key.lower()) or next(iter(nearest(key, _KEYS, 1, 0.75)), None)
        # A key with other characters may have a password run into it.
        if meant and key not in _KEYS and re.fullmatch(r"[A-Za-z_-]+", key):
            message = f"the chart has no key {key} under {'.'.join(path)}. It calls this setting {meant}"
            yield finding("database-key-unknown", message, f"Rename it to {meant}.", release.where(*path, key))


def password_to_set(release: Release) -> str | None:
    """Return the command that sets the password, if `secret_values` in the stack file leaves it empty."""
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
    """Return a database option. Flyte reads the inline config last, so a value there wins."""
    return _inline_option(release, name) or release.chart.value(*release.chart.database_key, name)


def _command(release: Release) -> str:
    key = ".".join((*release.chart.database_key, "password"))
    return f"pulumi config set --secret --path '{NAMESPACE}:flyte.secret_values.{key}'"
