"""The fleet's keys as they were read from a stack file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from flyte_fleet.documents.document import Document
from flyte_fleet.findings import Finding


@dataclass(frozen=True)
class StackSource(Document):
    """The fleet's keys, with the providers' keys and the warnings about the rest of the file."""

    warnings: tuple[Finding, ...] = ()
    providers: Mapping[str, object] = field(default_factory=dict)


def provider_config(source: Document) -> Mapping[str, object]:
    """Return the config keys that are not the fleet's. There are none if the source is no stack file."""
    return source.providers if isinstance(source, StackSource) else {}
