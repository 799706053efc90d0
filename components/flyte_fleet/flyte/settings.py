"""Merges config files into one tree of settings, as Viper does with Flyte's patches.

Letter case and dots in keys are treated differently by option and by version. There is no table of those
differences: they result from following the same steps as flytestdlib/config/viper.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from flyte_fleet.documents.document import Json
from flyte_fleet.findings import KeyPath
from flyte_fleet.flyte.versions import FlyteVersion, Trait

# A look-up takes time quadratic in the name's length. No real option, even with a label key, is nearly this long.
_LONGEST_NAME = 1000


def read_settings(files: Mapping[str, Json], version: FlyteVersion, read_whole: Collection[str]) -> Json:
    """Return the merged settings. `read_whole` has the dotted names of the options that Viper reads as one value."""
    ordered = [files[name] for name in sorted(files) if isinstance(files[name], dict)]
    merged: Json = {}
    for file in ordered:
        _merge(merged, _lower_keys(file))
    settings: Json = {}
    for name in (*read_whole, *_leaf_names(merged, "", frozenset(read_whole))):
        steps = name.split(".")
        if (value := _find(merged, steps)) is not None:
            _put(settings, steps, value)
    if version.has(Trait.RESTORES_DOTTED_KEYS):
        for file in ordered:
            _restore_dotted_keys(settings, file, version.has(Trait.DROPS_LOWER_CASE_TWIN))
    return settings


def locate(files: Mapping[str, Json], path: KeyPath) -> KeyPath:
    """Return where a setting was written: the file's name, then its keys as the user spelled them."""
    places = [(name, *path_as_written(files[name], path)) for name in sorted(files, reverse=True)]
    return max(places, key=lambda place: depth(place[1:]), default=())


def depth(path: KeyPath) -> int:
    """Return the number of levels in a path, counting a key with dots as several."""
    return sum(str(step).count(".") + 1 for step in path)


def path_as_written(data: Any, path: KeyPath) -> KeyPath:
    """Return the longest start of the path that the data has, with the data's own case and dots."""
    if path and isinstance(data, list) and isinstance(path[0], int) and path[0] < len(data):
        return (path[0], *path_as_written(data[path[0]], path[1:]))
    if not path or not isinstance(data, dict):
        return ()
    if isinstance(path[0], int):
        # A lone item, which Flyte made into a list.
        return path_as_written(data, path[1:])
    lengths = {".".join(map(str, path[:length])).lower(): length for length in range(1, len(path) + 1)}
    matches = ((key, lengths.get(str(key).lower())) for key in data)
    return max(
        ((key, *path_as_written(data[key], path[length:])) for key, length in matches if length), key=depth, default=()
    )


def _lower_keys(data: Json) -> Json:
    """Lower-case the keys, except in lists: old Viper leaves those alone, and Flyte undoes what new Viper does."""
    return {str(key).lower(): _lower_keys(item) if isinstance(item, dict) else item for key, item in data.items()}


def _copy_maps(data: Any) -> Any:
    return {key: _copy_maps(item) for key, item in data.items()} if isinstance(data, dict) else data


def _merge(target: Json, later: Json) -> None:
    for key, value in later.items():
        if not isinstance(target.get(key), dict):
            target[key] = value
        elif isinstance(value, dict):
            _merge(target[key], value)
        # Viper ignores a list or a scalar that would replace a map.


def _leaf_names(data: Json, prefix: str, read_whole: frozenset[str]) -> Iterator[str]:
    for key, value in data.items():
        name = f"{prefix}{key}"
        if name in read_whole or len(name) > _LONGEST_NAME:
            continue
        if isinstance(value, dict):
            yield from _leaf_names(value, f"{name}.", read_whole)
        else:
            yield name


def _find(data: Any, steps: list[str]) -> Any:
    """Return the value at a dotted name. A key may itself have dots, and the longest matching key wins."""
    if not steps:
        return data
    if isinstance(data, dict):
        for length in range(len(steps), 0, -1):
            key = ".".join(steps[:length])
            if key in data and (found := _find(data[key], steps[length:])) is not None:
                return found
    return None


def _put(settings: Json, steps: list[str], value: Any) -> None:
    for step in steps[:-1]:
        if not isinstance(settings.get(step), dict):
            settings[step] = {}
        settings = settings[step]
    settings[steps[-1]] = _copy_maps(value)


def _restore_dotted_keys(settings: Json, file: Json, drop_twin: bool) -> None:
    for raw_key, value in file.items():
        key, lower = str(raw_key), str(raw_key).lower()
        if "." in key:
            _prune(settings, lower.split("."))
            if drop_twin and lower not in file:
                settings.pop(lower, None)
            settings[key] = _copy_maps(value)
        elif isinstance(value, dict) and isinstance(settings.get(lower), dict):
            _restore_dotted_keys(settings[lower], value, drop_twin)


def _prune(settings: Json, steps: list[str]) -> None:
    maps = [settings]
    for step in steps[:-1]:
        if not isinstance(maps[-1].get(step), dict):
            break
        maps.append(maps[-1][step])
    else:
        maps[-1].pop(steps[-1], None)
    for parent, step in reversed(list(zip(maps[:-1], steps, strict=False))):
        if not parent[step]:
            del parent[step]
