"""From a path to documents."""

from __future__ import annotations

import codecs
import sys
from pathlib import Path

from flyte_fleet.documents.document import Document
from flyte_fleet.documents.limits import MAX_FILE_BYTES
from flyte_fleet.documents.parse import parse_documents
from flyte_fleet.documents.scalars import HELM, Dialect
from flyte_fleet.findings import FleetError, Where, fault

STANDARD_INPUT = Path("-")


def display_name(path: Path) -> str:
    if path == STANDARD_INPUT:
        return "standard input"
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def read_text(path: Path, named_at: Where | None = None, max_bytes: int = MAX_FILE_BYTES) -> str:
    """The file's text. `named_at` is where the user named the file, if that was in another file."""
    name = display_name(path)
    try:
        if path == STANDARD_INPUT:
            raw = sys.stdin.buffer.read(max_bytes + 1)
        else:
            with path.open("rb") as stream:
                raw = stream.read(max_bytes + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "not a usable path"
        fix = "Correct the path. It starts from the folder of Pulumi.yaml." if named_at else "Correct the path."
        raise FleetError([fault(named_at or Where(name), f"cannot read {name}: {cause.lower()}", fix)]) from None
    if len(raw) > max_bytes:
        message = f"the file is larger than the limit of {max_bytes // 2**20} MiB"
        raise FleetError([fault(Where(name), message, "Check that it is the right file, or split it.")])
    return decode(raw, name)


def decode(raw: bytes, name: str) -> str:
    is_utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return raw.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        where = Where(name, raw[: error.start].count(b"\n") + 1)
        raise FleetError([fault(where, "the file is not UTF-8 or UTF-16 text", "Save it as UTF-8.")]) from None


def parse_map(text: str, name: str, dialect: Dialect = HELM) -> Document:
    """Text that holds one map, such as a stack file or a task. No text at all is an empty map."""
    documents = parse_documents(text, name, dialect)
    if len(documents) > 1:
        message = "a second YAML document starts here, and only one is read"
        raise FleetError([fault(documents[1].where(), message, "Remove the `---` above, or use two files.")])
    return require_map(documents[0]) if documents else Document({}, name)


def parse_values(text: str, name: str) -> list[Document]:
    """A Helm values file. Helm merges the documents of one file as it merges files."""
    return [require_map(document) for document in parse_documents(text, name, HELM)]


def require_map(document: Document) -> Document:
    if not isinstance(document.data, dict):
        message = "the top level is not a map of keys"
        raise FleetError([fault(document.where(), message, "Write it as `key: value` lines.")])
    return document
