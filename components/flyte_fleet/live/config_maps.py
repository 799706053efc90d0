"""Read the config files in Flyte's ConfigMap, as kubectl or `helm template` prints it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from flyte_fleet.documents.document import Document, Duplicate, dig
from flyte_fleet.documents.parse import parse_documents
from flyte_fleet.documents.scalars import HELM, PULUMI
from flyte_fleet.findings import FleetError
from flyte_fleet.flyte.layouts import SECTIONS
from flyte_fleet.flyte.versions import FlyteVersion, Trait
from flyte_fleet.flyte.written import Part

# The ConfigMap's other files hold templates that are not YAML, and the config of other programs.
_HAS_SECTION = re.compile(rf"^[ {{]*[\"']?({'|'.join(SECTIONS)})[\w.-]*[\"']?\s*:", re.MULTILINE | re.IGNORECASE)
_OPENS_BLOCK = re.compile(r":\s+\|[-+0-9]*\s*(#.*)?$")


def is_kubernetes_object(document: Document) -> bool:
    return isinstance(document.data.get("kind"), str) and bool({"apiVersion", "data", "items"} & document.data.keys())


def config_maps_in(document: Document) -> Iterator[Document]:
    items = document.data.get("items")
    if isinstance(items, list):
        is_typed = document.data["kind"] == "ConfigMapList"
        wanted = (at for at, item in enumerate(items) if is_typed or dig(item, "kind") == "ConfigMap")
        yield from (document.under("items", at) for at in wanted)
    elif document.data["kind"] == "ConfigMap":
        yield document


def config_files(config_map: Document, lines: Sequence[str], version: FlyteVersion) -> list[Part]:
    """Return the ConfigMap's Flyte config files. Those in a block scalar keep their line numbers in `lines`."""
    files = dig(config_map.data, "data")
    # Flyte's newer YAML parser reads booleans as Pulumi's does.
    dialect = PULUMI if version.has(Trait.STRICT_YAML) else HELM
    parts = []
    for name, text in sorted(files.items()) if isinstance(files, dict) else ():
        if not (name.endswith((".yaml", ".yml")) and isinstance(text, str) and _HAS_SECTION.search(text)):
            continue
        at = config_map.where("data", name)
        start = at.line or 0
        is_block = 0 < start <= len(lines) and bool(_OPENS_BLOCK.search(lines[start - 1]))
        try:
            documents = parse_documents("\n" * start * is_block + text, at.file or name, dialect)
        except FleetError as error:
            raise FleetError(found if is_block else replace(found, where=at) for found in error.findings) from None
        # Viper, Flyte's config library, reads only the first document.
        document = documents[0] if documents else Document({}, at.file)
        if not is_block:
            twice = tuple(Duplicate(duplicate.path, start, start) for duplicate in document.duplicates)
            document = replace(document, lines={(): start}, duplicates=twice)
        parts.append(Part(replace(document, prefix=at.path), name, templated=False, in_config_map=True))
    return parts
