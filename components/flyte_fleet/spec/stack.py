"""Finds a Pulumi stack file, and reads the fleet's keys from it."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from flyte_fleet.documents.document import Document, dig
from flyte_fleet.documents.files import STANDARD_INPUT, display_name, parse_map, read_text
from flyte_fleet.documents.scalars import PULUMI
from flyte_fleet.findings import Finding, FleetError, KeyPath, Where, fault, listed, raise_faults
from flyte_fleet.findings.ids import finding
from flyte_fleet.spec.declaration import Declaration
from flyte_fleet.spec.fields import Deferred
from flyte_fleet.spec.model import FleetSpec
from flyte_fleet.spec.reading import declare
from flyte_fleet.spec.source import StackSource
from flyte_fleet.spec.validation import did_you_mean

T = TypeVar("T")

NAMESPACE = "flyte-fleet"
_SUFFIXES = (".yaml", ".yml", ".json")


def stack_file_warnings(source: Document) -> Sequence[Finding]:
    """Return the warnings about keys that the fleet does not read. There are none if the source is no stack file."""
    return source.warnings if isinstance(source, StackSource) else ()


def load_stack(path: Path) -> Declaration:
    """Read and validate a stack file. Raises FleetError."""
    return declare(read_stack_source(path), project_root(path))


def locate_stack(name_or_path: str) -> Path:
    """Return a stack's file, given its path or its name in the current Pulumi project."""
    given = Path(name_or_path)
    if given == STANDARD_INPUT or given.suffix in _SUFFIXES or len(name_or_path) > 200 or given.is_file():
        return given
    stacks = stacks_here()
    # Pulumi accepts organisation/project/stack.
    if given.name in stacks:
        return stacks[given.name]
    there = f"The stacks here are {listed(list(stacks), most=12)}." if stacks else "Give the path of a stack file."
    where = Where(display_name(_stack_folders()[0] / f"Pulumi.{given.name}.yaml"))
    raise FleetError([fault(where, f"there is no stack {name_or_path!r}", did_you_mean(given.name, stacks, there))])


def stacks_here() -> dict[str, Path]:
    """Return the files of the current project's stacks, by stack name."""
    return {
        path.stem.removeprefix("Pulumi."): path
        for folder in reversed(_stack_folders())
        for path in sorted(folder.glob("Pulumi.*.*"))
        if path.suffix in _SUFFIXES
    }


def _stack_folders() -> list[Path]:
    project = _project_file(Path.cwd())
    return [_stack_folder(project)] if project else [Path("stacks"), Path()]


def project_root(stack_file: Path) -> Path:
    """Return the folder of the nearest Pulumi.yaml, or the stack file's own folder if there is none."""
    folder = stack_file.absolute().parent
    project = _project_file(folder)
    return project.parent if project else folder


def read_stack_source(path: Path) -> Document:
    """Return the fleet's config from a stack file, not yet validated."""
    project = _project_file(path.absolute().parent)
    is_own_project = project is not None and _read_project(project).data.get("name") == NAMESPACE
    return parse_stack(read_text(path), display_name(path), is_own_project)


def parse_stack(text: str, name: str, is_own_project: bool = False) -> Document:
    """Return the fleet's config, with the `flyte-fleet:` prefix removed from its keys.

    `is_own_project` says that the project is named flyte-fleet, in which case Pulumi makes the prefix optional.
    """
    whole = parse_map(text, name, PULUMI)
    config = whole.data.get("config")
    bare = {
        key: key.removeprefix(f"{NAMESPACE}:")
        for key in (config if isinstance(config, dict) else ())
        if key.startswith(f"{NAMESPACE}:") or (is_own_project and ":" not in key)
    }
    if not bare:
        fix = f"Under `config:`, add {NAMESPACE}:cluster, {NAMESPACE}:pools and {NAMESPACE}:flyte."
        raise FleetError([fault(Where(name, whole.where("config").line), f"the file has no {NAMESPACE} config", fix)])
    raise_faults(
        fault(Where(name, whole.lines[key,]), f"{key} is outside `config:`, so Pulumi ignores it", "Indent it.")
        for key in whole.data
        if key.startswith(f"{NAMESPACE}:")
    )

    def moved(path: KeyPath) -> KeyPath | None:
        return (bare[str(path[1])], *path[2:]) if len(path) > 1 and path[0] == "config" and path[1] in bare else None

    def rekeyed(table: Mapping[KeyPath, T]) -> dict[KeyPath, T]:
        return {new: value for old, value in table.items() if (new := moved(old))}

    return StackSource(
        {bare[key]: _with_secrets(_from_json_text(config[key])) for key in bare},
        name,
        {(): whole.lines["config",]} | rekeyed(whole.lines),
        tuple(replace(twice, path=new) for twice in whole.duplicates if (new := moved(twice.path))),
        rekeyed(whole.spellings),
        warnings=tuple(_without_prefix(whole, set(bare.values()))),
        providers={key: value for key, value in config.items() if key not in bare},
    )


def _without_prefix(whole: Document, read: set[str]) -> Iterator[Finding]:
    """Yield a warning for each of the fleet's keys that is written only without its prefix."""
    for key in FleetSpec.known_keys():
        for path in (("config", key), (key,)):
            if key not in read and path in whole.lines:
                message = f"{key} lacks the prefix `{NAMESPACE}:`, so {NAMESPACE} ignores it"
                fix = (
                    f"Write {NAMESPACE}:{key} under `config:`. "
                    f"If your own program reads it, add key-without-prefix to {NAMESPACE}:accept."
                )
                yield finding("key-without-prefix", message, fix, Where(whole.file, whole.lines[path]))


def _from_json_text(value: Any) -> Any:
    """Decode a map or a list that `pulumi config set` stored as JSON text, as it does without `--path`."""
    try:
        return json.loads(value) if isinstance(value, str) and value.startswith(("{", "[")) else value
    except (ValueError, RecursionError):
        return value


def _with_secrets(value: Any) -> Any:
    """Replace each of Pulumi's `secure:` entries with a Deferred."""
    if isinstance(value, dict):
        is_secret = list(value) == ["secure"] and isinstance(value["secure"], str)
        return Deferred() if is_secret else {key: _with_secrets(item) for key, item in value.items()}
    return [_with_secrets(item) for item in value] if isinstance(value, list) else value


def _project_file(folder: Path) -> Path | None:
    folder = folder.resolve()
    candidates = (parent / f"Pulumi{suffix}" for parent in (folder, *folder.parents) for suffix in _SUFFIXES)
    return next((path for path in candidates if path.is_file()), None)


def _read_project(project: Path) -> Document:
    return parse_map(read_text(project), display_name(project), PULUMI)


def _stack_folder(project: Path) -> Path:
    return project.parent / str(dig(_read_project(project).data, "stackConfigDir") or "")
