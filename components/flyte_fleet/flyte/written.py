"""Flyte's config as the user wrote it, in any layout: how Flyte loads it, where each key is, and how to edit it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from flyte_fleet.documents.document import Document, Json, dig, nested
from flyte_fleet.findings import KeyPath, Where
from flyte_fleet.flyte.config import FlyteConfig, load_config_files
from flyte_fleet.flyte.settings import depth, locate, path_as_written
from flyte_fleet.flyte.task import Rejected
from flyte_fleet.flyte.tpl import Renderer
from flyte_fleet.flyte.values import merge_values
from flyte_fleet.flyte.versions import FlyteVersion, Trait

Keys = tuple[str, ...]
# New values, by their keys in Flyte's config. None removes the key.
Edits = Mapping[Keys, Any]


@dataclass(frozen=True)
class Part:
    """The piece of one input that ends up in one of Flyte's config files."""

    document: Document
    file: str
    # The keys above the piece in the user's values, and those above it in Flyte's config.
    above: Keys = ()
    root: Keys = ()
    # Whether Helm renders it as a template.
    templated: bool = True
    # Whether it is a ConfigMap's text, which Flyte parses itself.
    in_config_map: bool = False
    # The one top-level key that counts, where only one of flyte-core's servers reads the file.
    section: str | None = None

    @property
    def config(self) -> Any:
        data = nested(self.root, self.document.data) if self.root else self.document.data
        if self.section and isinstance(data, dict):
            return {key: item for key, item in data.items() if _section(key) == self.section}
        return data

    def where(self, path: KeyPath) -> Where:
        return self.document.where(*path[len(self.root) :])


@dataclass(frozen=True)
class WrittenConfig:
    """Flyte's config, together with the input that each part of it came from."""

    version: FlyteVersion
    # Every input, and Helm's merge of those that are a chart's values.
    documents: tuple[Document, ...]
    values: Json
    parts: tuple[Part, ...]
    # What the user wrote for each config file, not yet rendered, with secrets masked.
    files: Mapping[str, Any]
    # What the chart itself puts in each file.
    defaults: Mapping[str, Json] = field(default_factory=dict)
    release: str = "flyte-binary"
    namespace: str = "flyte"

    def load(self) -> FlyteConfig:
        """Return the config as Flyte would load it. Raises Rejected, with a path that starts at a file's name."""
        for part in self.parts:
            if part.in_config_map and part.document.duplicates and self.version.has(Trait.STRICT_YAML):
                twice = part.document.duplicates[0]
                message = f"Flyte does not start: this key is written twice, first on line {twice.first_line}"
                raise Rejected("config", message, (part.file, *twice.path))
        files: dict[str, Any] = dict(self.defaults)
        for name, data in self.files.items():
            files = merge_values(files, {name: self._rendered(name, data) or {}})
        return load_config_files(files, self.version, self.namespace)

    def _rendered(self, name: str, data: Any) -> Any:
        if not all(part.templated for part in self.parts if part.file == name):
            return data
        try:
            return Renderer(self.values, self.release, self.namespace).render_data(data, ())
        except Rejected as error:
            raise Rejected("config", error.message, (name, *error.path)) from None

    def find(self, *path: str) -> tuple[str, Keys] | None:
        """Return the last file that sets the key, and the key as it is spelled there."""
        reads_paths = not self.version.has(Trait.RESTORES_DOTTED_KEYS)
        for name in sorted(self.files, reverse=True):
            keys = (path_as_written if reads_paths else _level_by_level)(self.files[name], path)
            if depth(keys) == depth(path) and dig(self.files[name], *keys) is not None:
                return name, tuple(map(str, keys))
        return None

    def get(self, *path: str) -> Any:
        found = self.find(*path)
        return dig(self.files[found[0]], *found[1]) if found else None

    def where(self, *path: str | int) -> Where:
        """Return where the key is written, or else its nearest parent."""
        name, *keys = locate(self.files, path) or ("",)
        return self.where_in(str(name) if keys else self.home((str(path[0]),))[0].file, tuple(keys))

    def where_in(self, name: str, keys: KeyPath) -> Where:
        parts = [part for part in reversed(self.parts) if part.file == name and part.document.file]
        part = max(parts, key=lambda part: _written(part.config, keys), default=None)
        if part is None:
            return self.documents[-1].where() if self.documents else Where()
        return part.where(keys if _written(part.config, keys) else ())

    def edited(self, edits: Edits) -> WrittenConfig:
        """Return a copy with the edits applied."""
        files = dict(self.files)
        for path, value in edits.items():
            home, keys = self.home(path, edits)
            files[home.file] = _with(files.get(home.file), keys, value)
        return replace(self, files=files)

    def home(self, path: Keys, edits: Edits | None = None) -> tuple[Part, Keys]:
        """Return the part that has the key, or that it should be added to, and the key's spelling there."""
        parts = [part for part in reversed(self.parts) if part.section in (None, _section(path[0]))]
        if found := self.find(*path):
            name, keys = found
            # One edit may delete a dotted key while another writes it again as nested maps.
            path = path if keys in (edits or ()) else keys
            parts = [part for part in parts if part.file == name]
        # In a ConfigMap, the last file that has the section outranks the others.
        return max(parts, key=lambda part: (dig(part.config, *path) is not None, _has_section(part, path))), path

    def snippet(self, edits: Edits) -> Json:
        """Return the edits as Helm values in the user's layout. Merging them replaces each edited key entirely."""
        layers = []
        for path, value in edits.items():
            home, keys = self.home(path, edits)
            value = _replacing(dig(self.files.get(home.file), *keys), value)
            is_below = keys[: len(home.root)] == home.root
            layers.append(nested((*home.above, *keys[len(home.root) if is_below else 0 :]), value))
        return merge_values(*layers)


def _level_by_level(data: Any, path: KeyPath) -> KeyPath:
    """Return the longest start of the path that the data has, ignoring case and not splitting keys at dots."""
    if not path or not isinstance(data, dict):
        return ()
    key = path[0] if path[0] in data else next((key for key in data if key.lower() == str(path[0]).lower()), None)
    return () if key is None else (key, *_level_by_level(data[key], path[1:]))


def _section(key: object) -> str:
    return str(key).lower().partition(".")[0]


def _has_section(part: Part, path: Keys) -> bool:
    return dig(part.config, path[0]) is not None


def _written(data: Any, keys: KeyPath) -> int:
    """Return how many of the keys, from the first, the data has."""
    return next((count for count in range(len(keys), 0, -1) if _has(dig(data, *keys[: count - 1]), keys[count - 1])), 0)


def _has(parent: Any, key: str | int) -> bool:
    return key in parent if isinstance(parent, dict) else dig(parent, key) is not None


def _with(data: Any, keys: Keys, value: Any) -> Json:
    """Return a copy of the data with the value set, or with the key removed if the value is None."""
    copy = dict(data) if isinstance(data, dict) else {}
    if len(keys) > 1:
        copy[keys[0]] = _with(copy.get(keys[0]), keys[1:], value)
    elif value is None:
        copy.pop(keys[0], None)
    else:
        copy[keys[0]] = value
    return copy


def _replacing(old: Any, new: Any) -> Any:
    """Return the new value with null for each key that only the old one has, since Helm merges maps."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return {key: None for key in old if key not in new} | {key: _replacing(old.get(key), new[key]) for key in new}
