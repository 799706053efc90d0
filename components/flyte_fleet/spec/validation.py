"""Validates a document against a model, and reports each error with its line and a fix."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import PurePath
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from flyte_fleet.documents.document import Document, dig
from flyte_fleet.documents.limits import MAX_DEPTH
from flyte_fleet.documents.value_types import wrong_type
from flyte_fleet.findings import Finding, FleetError, InvalidValue, KeyPath, Where, fault, listed, nearest, raise_faults
from flyte_fleet.spec.fields import Deferred, Key, Required, SpecModel

S = TypeVar("S", bound=SpecModel)

# The type that each of these pydantic errors asks for.
_WANTED_TYPES = {
    "bool_type": bool,
    "dict_type": dict,
    "model_type": dict,
    "list_type": list,
    "int_type": int,
    "string_type": str,
}
# A fix lists a section's keys if it has no more than this.
_FEW_KEYS = 4
# Other tools' names for some keys, so that the fix can name the right one.
_SYNONYMS = {
    "gpu": "gpus",
    "mem": "memory",
    "instance_type": "machine",
    "machine_type": "machine",
    "vm_size": "machine",
    "min_size": "min",
    "max_size": "max",
    "preemptible": "spot",
    "region": "location",
    "mig": "partition",
    "efa": "fabric",
    "rdma": "fabric",
    "infiniband": "fabric",
}
_AUTO_MODE = r"^(eks.?)?auto(.?mode)?$"
_AUTO_MODE_FIX = (
    "Remove the key, and describe Auto Mode's NodePools as `existing` pools, which `flyte-fleet import` writes."
)


class ErrorList:
    """Collects the errors of one document, so that they can be reported together."""

    def __init__(self, source: Document) -> None:
        self.source = source
        self.found: list[Finding] = []
        self._invalid: set[KeyPath] = set()

    def add(self, path: KeyPath, message: str, fix: str) -> None:
        """Record an error, unless its key or one above it is already marked as invalid."""
        if not self.is_invalid(*path):
            self.found.append(fault(self.source.where(*path), message, fix))

    def mark_invalid(self, path: KeyPath) -> None:
        """Suppress later errors at and below this key, which would only follow from the first."""
        self._invalid.add(path)

    def is_invalid(self, *path: str | int) -> bool:
        return any(path[:depth] in self._invalid for depth in range(len(path) + 1))

    def add_duplicates(self) -> None:
        """Record an error for each key that is written twice."""
        for twice in (twice for twice in self.source.duplicates if not _follows_comma(self.source, twice.path)):
            message = f"{twice.path[-1]!r} is written twice: here and on line {twice.first_line}"
            where = self.source.where(*twice.path)
            self.found.append(fault(replace(where, line=twice.line), message, "Rename or remove one."))

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Catch a FleetError, such as one from another file, and add its findings to the list."""
        try:
            yield
        except FleetError as error:
            self.found += error.findings

    def raise_any(self) -> None:
        raise_faults(self.found)


def validate(section: type[S], faults: ErrorList) -> S:
    """Return the valid part of the document. An invalid key is recorded and dropped, so the rest can be checked."""
    data = _plain(faults.source.data, (), faults)
    while True:
        try:
            return section.model_validate(data)
        except ValidationError as error:
            problems = error.errors(include_url=False)
        paths = [tuple(step for step in problem["loc"] if step != "[key]") for problem in problems]
        for problem, path in zip(problems, paths, strict=True):
            _report(section, problem, path, faults)
        for path in paths:
            # The whole list is dropped, because dropping one item would shift the positions in later errors.
            path = next((path[:depth] for depth, step in enumerate(path) if isinstance(step, int)), path)
            faults.mark_invalid(path)
            parent = dig(data, *path[:-1])
            if not path:
                data = {}
            elif isinstance(parent, dict):
                parent.pop(path[-1], None)


def read_section(section: type[S], document: Document) -> S:
    """Return the document as a model. Raises FleetError with all of its errors."""
    faults = ErrorList(document)
    faults.add_duplicates()
    read = validate(section, faults)
    check_required(read, faults)
    faults.raise_any()
    return read


def did_you_mean(word: str, known: Iterable[str], otherwise: str) -> str:
    """Return a fix that suggests similar names, or `otherwise` if there are none."""
    close = nearest(word, known)
    return f"Did you mean {listed(close, last='or')}?" if close else otherwise


def _follows_comma(source: Document, path: KeyPath) -> bool:
    """Return whether the key is the end of a number. YAML reads `{idle: 1,000}` as `idle: 1` and a key `000`."""
    is_digits = re.fullmatch(r"[0-9]{3}(\.[0-9]+)?", str(path[-1]))
    return bool(is_digits) and dig(source.data, *path) is None


def _plain(value: object, path: KeyPath, faults: ErrorList) -> Any:
    """Return a copy that has only JSON types. A numeric label keeps its spelling, since `1.10` is not `1.1`."""
    if len(path) > MAX_DEPTH:
        message = f"this is nested too deeply: the limit is {MAX_DEPTH} levels"
        raise FleetError([fault(faults.source.where(*path[:3]), message, "Flatten it.")])
    if isinstance(value, Mapping):
        return {str(key): _plain(item, (*path, str(key)), faults) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, (*path, position), faults) for position, item in enumerate(value)]
    if (
        isinstance(value, int | float)
        and not isinstance(value, bool)
        and path[-2:-1] in (("labels",), ("node_selector",))
    ):
        return faults.source.spellings.get(path, value) if path[0] != "flyte" else value
    if value is None or isinstance(value, str | int | float | Deferred):
        return value
    if isinstance(value, PurePath):
        return str(value)
    faults.add(path, f"a {type(value).__name__} is not plain data", "Use dicts, lists, text, numbers and booleans.")
    faults.mark_invalid(path)
    return None


def _report(root: type[SpecModel], problem: ErrorDetails, path: KeyPath, faults: ErrorList) -> None:
    keys = list(root.keys_along(path))
    if problem["type"] != "extra_forbidden":
        error = _explained(problem, keys)
        faults.add(path, error.message, error.fix)
        return
    if _follows_comma(faults.source, path):
        message = f"a comma splits a number here, so its last digits, {path[-1]}, are read as a key"
        faults.add(path, message, "Write the number with no comma, such as 1500.")
        return
    model = keys[-1].model if keys else None
    known, word = (model or root).known_keys(), str(path[-1])
    meant = [_SYNONYMS[word]] if _SYNONYMS.get(word) in known else nearest(word, known, most=1)
    fix = f"Did you mean {meant[0]}?" if meant else f"Remove it. The keys here are {', '.join(known)}."
    faults.add(path, f"unknown key {word!r}", fix)
    if meant and dig(faults.source.data, *path[:-1], meant[0]) is None:
        # The key that was meant is not reported as missing too.
        faults.mark_invalid((*path[:-1], meant[0]))


def _explained(problem: ErrorDetails, keys: Sequence[Key]) -> InvalidValue:
    """Put a pydantic error in the user's terms. `keys` are the declared keys on its path."""
    context, value, code = problem.get("ctx", {}), problem["input"], problem["type"]
    name = keys[-1].name if keys and keys[-1].name == problem["loc"][-1] else "this"
    if isinstance(error := context.get("error"), InvalidValue):
        return error
    if code in _WANTED_TYPES:
        error = wrong_type(_WANTED_TYPES[code], value)
        inner = list(keys[-1].model.known_keys()) if code == "model_type" and keys and keys[-1].model else []
        hint = f" Its keys are {listed(inner)}." if 0 < len(inner) <= _FEW_KEYS else ""
        return InvalidValue(f"{name} {error.message}", error.fix + hint)
    if code == "literal_error":
        choices = keys[-1].choices
        fix = f"Use {listed(choices, len(choices), 'or')}."
        if not isinstance(value, str):
            return InvalidValue(f"{name} {wrong_type(str, value).message}", fix)
        if keys[-1].name in ("karpenter", "provisioner") and re.search(_AUTO_MODE, value, re.IGNORECASE):
            return InvalidValue("flyte-fleet does not create pools on EKS Auto Mode", _AUTO_MODE_FIX)
        return InvalidValue(f"unknown {keys[-1].info.title or f'{keys[-1].name} value'} {value[:40]!r}", fix)
    if code == "string_too_short":
        return InvalidValue(f"{name} is empty", "Give it a value, or remove the key.")
    if code in ("greater_than_equal", "less_than_equal"):
        shown = value if abs(value) < 10**18 else "a number of more than 18 digits"
        if code == "less_than_equal":
            return InvalidValue(f"{name} is {shown}, and the limit is {context['le']}", "Write a smaller number.")
        return InvalidValue(f"{name} is {shown}, and must be zero or more", "Remove the minus sign.")
    return InvalidValue(f"{name} is invalid: {problem['msg']}", "Correct it.")


def check_required(model: SpecModel, faults: ErrorList, path: KeyPath = ()) -> None:
    """Record each required key that is missing from the model, or from a model inside it."""
    for name, key in model.known_keys().items():
        value, at = getattr(model, key.attribute), (*path, name)
        if value is None and (required := key.marker(Required)):
            faults.add(at, f"{Where(path=at).key} is missing", required.fix)
            faults.mark_invalid(at)
        elif isinstance(value, SpecModel):
            check_required(value, faults, at)
        elif value and key.model:
            for step, item in value.items() if isinstance(value, dict) else enumerate(value):
                check_required(item, faults, (*at, step))
