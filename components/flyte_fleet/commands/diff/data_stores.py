"""Finds changes that point Flyte at another database or bucket."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from flyte_fleet.commands.diff.differences import differs, surely_differs
from flyte_fleet.commands.diff.sides import Side
from flyte_fleet.documents.document import dig, where_set
from flyte_fleet.findings import Finding, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.flyte.values import COMPONENTS
from flyte_fleet.proof.needs.providers import DEFAULT_PROVIDER, PROVIDERS

# The settings that identify a database or bucket. Each maps its keys, in order of precedence, to its default.
_Settings = Mapping[tuple[str, ...], object]

_POSTGRES = (
    "configuration.inline.runs.database.postgres",
    "configuration.inline.database.postgres",
    "configuration.database.postgres",
    "configuration.database",
)
_DATABASE: _Settings = {
    tuple(f"{block}.{key}" for block in _POSTGRES): default
    for key, default in (("host", "127.0.0.1"), ("port", 5432), ("dbname", "flyte"))
}
_STORAGE, _INLINE = "configuration.storage", "configuration.inline.storage"
_BUCKET: _Settings = {
    (f"{_INLINE}.container", f"{_STORAGE}.metadataContainer"): None,
    ("configuration.inline.propeller.rawoutput-prefix", f"{_STORAGE}.userDataContainer"): None,
    ("configuration.inline.runs.storagePrefix", f"{COMPONENTS}.runs.storagePrefix"): None,
    (f"{_STORAGE}.provider",): DEFAULT_PROVIDER.name,
    **{
        (f"{_INLINE}.stow.config.{key}", ".".join((*provider.path, key))): default
        for provider in PROVIDERS.values()
        for key, default in provider.location_settings.items()
    },
}
_STORES = (
    (
        "database-changed",
        _DATABASE,
        "another database ({}). Unless it is a copy, Flyte starts with no projects, tasks, schedules or past runs",
        "Let running work end and copy the database first. If only its address changes, accept this warning.",
    ),
    (
        "bucket-changed",
        _BUCKET,
        "another bucket ({}). Registered tasks, cached outputs and past runs still point into the old one",
        "Let running work end first. Keep the old bucket, and the access of Flyte and its tasks to it.",
    ),
)


def store_findings(old: Side, new: Side) -> Iterator[Finding]:
    """Yield a warning for a new database or bucket. It names only keys, since a value may be a secret."""
    # A change of major version has its own warning.
    if not old.has_values or old.plan.declaration.flyte_version.major != new.plan.declaration.flyte_version.major:
        return
    before, after = old.release_values, new.release_values
    for finding_id, settings, what, fix in _STORES:
        # If the old values named no database or bucket, there is no data to lose.
        if _setting(before, next(iter(settings)), None)[1] is None:
            continue
        edits = {}
        for keys, default in settings.items():
            (old_key, was), (new_key, now) = _setting(before, keys, default), _setting(after, keys, default)
            if was is not None and differs(was, now):
                edits[new_key or old_key] = surely_differs(was, now)
        if edits:
            doubt = "" if any(edits.values()) else "if the secret's plain value has changed, "
            declaration = new.plan.declaration
            where = where_set(declaration.user_values, *next(iter(edits)).split("."))
            message = f"{doubt}Flyte moves to {what.format(listed(list(edits)))}"
            yield finding(finding_id, message, fix, where or declaration.source.where("flyte"))


def _setting(values: object, keys: tuple[str, ...], default: object) -> tuple[str, object]:
    """Return the first of the keys that is set, and its value. A number is returned as text."""
    found = ((key, value) for key in keys if (value := dig(values, *key.split("."))) is not None)
    key, value = next(found, ("", default))
    return key, str(value) if isinstance(value, int) else value
