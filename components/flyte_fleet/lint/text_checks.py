"""Check the text of the values for pasted characters, duplicate keys and options in the wrong place."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from flyte_fleet.documents.document import Document, dig
from flyte_fleet.documents.pasted import intended_text, pasted_artifacts
from flyte_fleet.documents.secrets import secret_paths
from flyte_fleet.findings import KeyPath, Where
from flyte_fleet.flyte.options import K8S
from flyte_fleet.flyte.values import INLINE, external_config_key, layout_faults
from flyte_fleet.flyte.written import Edits, Keys, WrittenConfig
from flyte_fleet.lint.problem import Problem, is_placement, shown_key

# A whole file that was indented with non-breaking spaces has one in every key.
_MAX_PASTED = 5
_PARENT_KEYS = (*INLINE, *K8S, "configmap", "task_resource_defaults")


def _affects_placement(path: KeyPath) -> bool:
    """Return whether the key is a placement option or is inside one."""
    words = [intended_text(str(step)).lower() for step in path]
    return any(is_placement(word) or word == "task_resources" for word in words)


def pasted(written: WrittenConfig, fixes: dict[str, Edits]) -> Iterator[Problem]:
    """Yield the characters that came from pasting. `fixes` has the edits that correct each option, by its name."""
    for document in written.documents:
        for _, (path, cause, _) in zip(range(_MAX_PASTED), pasted_artifacts(document), strict=False):
            words = [intended_text(str(step)).lower() for step in path]
            message = f"{cause}, which Helm and Flyte treat as part of the text"
            edits = next((fixes[word] for word in words if word in fixes), {})
            affects_placement = _affects_placement(path) or words[-1].partition(":")[0] in _PARENT_KEYS
            advice = "Type it again, with plain spaces and straight quotes."
            yield Problem(
                "pasted-text" if affects_placement else "value-misread", message, advice, document.where(*path), edits
            )


def duplicates(written: WrittenConfig) -> Iterator[Problem]:
    for document in written.documents:
        for twice in document.duplicates:
            depth = len(twice.path)
            lost = (path for path in document.lines if path[:depth] == twice.path and dig(document.data, *path) is None)
            affects_placement = _affects_placement(twice.path) or any(map(_affects_placement, lost))
            message = (
                f"{shown_key(twice.path[-1])} is written twice, and this one replaces all of the one on line "
                f"{twice.first_line}"
            )
            where = replace(document.where(*twice.path), line=twice.line)
            yield Problem(
                "duplicate-key" if affects_placement else "value-misread", message, "Merge the two into one.", where
            )


def misplaced(written: WrittenConfig) -> Iterator[Problem]:
    """Yield the placement options that are written where Flyte never reads them."""
    if external_config_key(written.values):
        return
    for document in written.documents:
        for path, proper in _options_in(document.data, ()):
            value = dig(document.data, *path)
            if _is_read(written, document.where(*path), proper) or value == written.get(*proper):
                continue
            if proper == ("task_resources",) and written.version.major > 1:
                continue
            home, _ = written.home(proper)
            place = ".".join((*home.above, *proper[len(home.root) if proper[0] in home.root else 0 :]))
            edits = {} if written.find(*proper) or any(secret_paths(value)) else {proper: value}
            message = f"nothing reads {path[-1]} here"
            yield Problem("key-misplaced", message, f"Move it to {place}.", document.where(*path), edits)


def _options_in(data: Any, path: KeyPath) -> Iterator[tuple[KeyPath, Keys]]:
    if isinstance(data, list):
        for at, item in enumerate(data):
            yield from _options_in(item, (*path, at))
    for key, item in data.items() if isinstance(data, dict) else ():
        if item and (is_placement(key) or key == "task_resources"):
            yield (*path, key), (key,) if key == "task_resources" else (*K8S, key)
        elif key == intended_text(key):
            yield from _options_in(item, (*path, key))


def _is_read(written: WrittenConfig, where: Where, proper: Keys) -> bool:
    for part in written.parts:
        prefix = part.document.prefix
        if part.document.file == where.file and where.path[: len(prefix)] == prefix:
            keys = ".".join(map(str, (*part.root, *where.path[len(prefix) :]))).lower()
            if keys == ".".join(proper) and part.section in (None, proper[0]):
                return True
    return False


def chart_problems(written: WrittenConfig) -> Iterator[Problem]:
    values = written.values
    if (external := external_config_key(values)) and any(_options_in(dig(values, *INLINE), ())):
        message = f"{external[-1]} is set, so the chart renders no config and ignores configuration.inline"
        advice = (
            "Move those keys to the external config, or use inlineConfigMap or inlineSecretRef, which add to the "
            "chart's config."
        )
        yield Problem("inline-unread", message, advice, _last_set(written, external))
    templates = dig(values, "clusterResourceTemplates", "inline")
    has_others = any(dig(values, "clusterResourceTemplates", key) for key in ("inlineConfigMap", "externalConfigMap"))
    if written.version.major == 1 and templates and not has_others and "Namespace" not in str(templates):
        message = "these templates replace the chart's own, so nothing creates the namespace of a new project"
        advice = "Add a template of kind Namespace, named '{{ namespace }}', whose file name sorts first."
        yield Problem("built-ins-replaced", message, advice, _last_set(written, ("clusterResourceTemplates", "inline")))


def other_major(written: WrittenConfig) -> Iterator[Problem]:
    for document in written.documents if "configuration" in written.values else ():
        for found in layout_faults(document, written.version):
            yield Problem("other-major-key", found.message, found.fix, found.where)


def _last_set(written: WrittenConfig, path: KeyPath) -> Where:
    setters: list[Document] = [document for document in written.documents if dig(document.data, *path)]
    return setters[-1].where(*path) if setters else Where()
