"""Checking a document against a section's keys, with each fault put in the user's terms."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import PurePath
from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from flyte_fleet.documents.document import Document, dig
from flyte_fleet.documents.limits import MAX_DEPTH
from flyte_fleet.findings import Finding, FleetError, KeyPath, fault, listed, nearest, raise_faults
from flyte_fleet.spec.fields import Deferred, Invalid, SpecModel

S = TypeVar("S", bound=SpecModel)

_EXPECTED = {
    "bool_type": ("true or false", "Write true or false, without quotes."),
    "dict_type": ("a map", "Write `key: value` lines below it."),
    "model_type": ("a map", "Write `key: value` lines below it."),
    "list_type": ("a list", "Write `- item` lines below it."),
    "int_type": ("a whole number", "Write one, such as 4."),
    "string_type": ("text", "Write it in quotes."),
    "string_too_short": ("some text", "Give it a value, or remove the key."),
    "greater_than_equal": ("zero or more", "Drop the sign."),
    "less_than_equal": ("a far smaller number", "Check it for a slip."),
}
# What people call a key in other tools.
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
}


class ErrorList:
    """The faults of one document. Once a key is at fault, nothing more is said of it or of what it holds."""

    def __init__(self, source: Document) -> None:
        self.source = source
        self.found: list[Finding] = []
        self._spoilt: set[KeyPath] = set()

    def add(self, path: KeyPath, message: str, fix: str) -> None:
        if not self.is_invalid(*path):
            self.found.append(fault(self.source.where(*path), message, fix))

    def mark_invalid(self, path: KeyPath) -> None:
        self._spoilt.add(path)

    def is_invalid(self, *path: str | int) -> bool:
        return any(path[:depth] in self._spoilt for depth in range(len(path) + 1))

    def add_duplicates(self) -> None:
        for twice in self.source.duplicates:
            message = f"{twice.path[-1]!r} is written twice: here and on line {twice.first_line}"
            where = self.source.where(*twice.path)
            self.found.append(fault(replace(where, line=twice.line), message, "Rename or remove one."))

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Keeps the faults of another file, to be reported with these."""
        try:
            yield
        except FleetError as error:
            self.found += error.findings

    def raise_any(self) -> None:
        raise_faults(self.found)


def validate(section: type[S], faults: ErrorList) -> S:
    """What is sound in the document. A faulty key is recorded and left out, so that the rest can be checked."""
    data = _plain(faults.source.data, (), faults)
    while True:
        try:
            return section.model_validate(data)
        except ValidationError as error:
            problems = error.errors(include_url=False, include_input=False)
        paths = [tuple(step for step in problem["loc"] if step != "[key]") for problem in problems]
        for problem, path in zip(problems, paths, strict=True):
            _report(section, problem, path, faults)
        for path in paths:
            # A list goes whole, so that the positions in later faults stay true.
            path = next((path[:depth] for depth, step in enumerate(path) if isinstance(step, int)), path)
            faults.mark_invalid(path)
            parent = dig(data, *path[:-1])
            if not path:
                data = {}
            elif isinstance(parent, dict):
                parent.pop(path[-1], None)


def read_section(section: type[S], document: Document) -> S:
    faults = ErrorList(document)
    faults.add_duplicates()
    read = validate(section, faults)
    faults.raise_any()
    return read


def did_you_mean(word: str, known: Iterable[str], otherwise: str) -> str:
    close = nearest(word, known)
    return f"Did you mean {listed(close, last='or')}?" if close else otherwise


def _plain(value: object, path: KeyPath, faults: ErrorList) -> Any:
    """A copy made of JSON's types alone, with labels as they were spelt: `1.10` is not `1.1`."""
    if len(path) > MAX_DEPTH:
        raise FleetError([fault(faults.source.where(*path[:3]), "this is nested too deeply", "Flatten it.")])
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
    context = problem.get("ctx", {})
    if problem["type"] == "extra_forbidden":
        known, word = _section_at(root, path[:-1]).known_keys(), str(path[-1])
        meant = [_SYNONYMS[word]] if _SYNONYMS.get(word) in known else nearest(word, known, most=1)
        fix = f"Did you mean {meant[0]}?" if meant else f"Remove it. The keys here are {', '.join(known)}."
        faults.add(path, f"unknown key {word!r}", fix)
        if meant and dig(faults.source.data, *path[:-1], meant[0]) is None:
            faults.mark_invalid((*path[:-1], meant[0]))
    elif problem["type"] == "literal_error":
        faults.add(path, "this is not one of the choices", f"Write {context['expected']}.")
    elif problem["type"] in _EXPECTED:
        expected, fix = _EXPECTED[problem["type"]]
        faults.add(path, f"this must be {expected}", fix)
    elif isinstance(error := context.get("error"), Invalid):
        faults.add(path, str(error), error.fix)
    else:
        # Kubernetes' parsers put the remedy after a semicolon.
        cause, _, remedy = str(error or problem["msg"]).rpartition("; ")
        fix = f"{remedy[0].upper()}{remedy[1:]}." if cause else "Correct it."
        faults.add(path, cause or remedy, fix)


def _section_at(section: type[SpecModel], path: KeyPath) -> type[SpecModel]:
    """Steps that name no key of the section are a pool's name or a position in a list."""
    steps = iter(path)
    for step in steps:
        annotation = section.known_keys()[str(step)].annotation
        section = next(_sections_in(annotation))
        if getattr(annotation, "__origin__", None) in (dict, list):
            next(steps, None)
    return section


def _sections_in(annotation: object) -> Iterator[type[SpecModel]]:
    if isinstance(annotation, type) and not get_args(annotation) and issubclass(annotation, SpecModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections_in(argument)
