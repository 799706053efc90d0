"""Converts settings to typed values, as Go's mapstructure does with weak typing and Flyte's hooks.

A decoder takes a raw value and its path. It returns the value as Go would print it in JSON, or None if the
option keeps its built-in value. It raises Rejected if Flyte would not start.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any, NoReturn

from flyte_fleet.documents.document import Json
from flyte_fleet.documents.secrets import MASK
from flyte_fleet.documents.value_types import type_name
from flyte_fleet.findings import KeyPath, Where
from flyte_fleet.flyte.task import Rejected
from flyte_fleet.flyte.tpl import is_unknown
from flyte_fleet.kube.quantity import Quantity

Decoder = Callable[[Any, KeyPath], Any]

_TRUE = ("1", "t", "T", "true", "True", "TRUE")
_FALSE = ("", "0", "f", "F", "false", "False", "FALSE")
_DURATION = re.compile(r"|[-+]?(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h))+)")


def _refuse(path: KeyPath, cause: str) -> NoReturn:
    raise Rejected("config", f"Flyte does not start: {Where(path=path).key or 'the value'} {cause}", path)


def _expected(wanted: str, raw: Any, path: KeyPath) -> NoReturn:
    _refuse(path, f"must be {wanted}, but is {type_name(raw)}")


def text(raw: Any, path: KeyPath) -> str:
    if raw is None or isinstance(raw, str):
        return raw or ""
    if isinstance(raw, int):
        return str(int(raw))
    if isinstance(raw, float):
        return f"{Decimal(repr(raw)):f}".removesuffix(".0")
    if isinstance(raw, dict) and len(path) > 1:
        _refuse(path, "must be text, but is a map; where a key has dots, write a list of one-key maps")
    _expected("text", raw, path)


def flag(raw: Any, path: KeyPath) -> bool | None:
    if raw is None or is_unknown(raw):
        return None
    if isinstance(raw, int | float):
        return bool(raw)
    if raw not in (*_TRUE, *_FALSE):
        _expected("true or false", raw, path)
    return raw in _TRUE


def integer(raw: Any, path: KeyPath) -> int | None:
    if raw is None or is_unknown(raw):
        return None
    if isinstance(raw, int) or (isinstance(raw, float) and math.isfinite(raw)):
        return int(raw)
    if isinstance(raw, str) and raw.isascii() and raw == raw.strip():
        try:
            return int(raw or "0", 8 if re.fullmatch(r"[-+]?0[0-9]+", raw) else 0)
        except ValueError:
            pass
    _expected("a whole number", raw, path)


def duration(raw: Any, path: KeyPath) -> None:
    """Validate a duration. Its value is not returned, since no duration affects placement."""
    is_bad_text = isinstance(raw, str) and not is_unknown(raw) and not _DURATION.fullmatch(raw)
    if is_bad_text or isinstance(raw, bool | list):
        _refuse(path, "must be a duration with a unit from ns to h, such as 90s or 1h30m")


def quantity(raw: Any, path: KeyPath) -> Quantity | None:
    # A map decodes into Go's struct without setting any field.
    if raw is None or isinstance(raw, dict) or is_unknown(raw):
        return None
    if isinstance(raw, bool | list):
        _expected("a quantity such as 4 or 16Gi", raw, path)
    try:
        return Quantity.parse(raw.strip() if isinstance(raw, str) else raw)
    except ValueError as error:
        _refuse(path, f"is wrong: {error}")


def list_of(item: Decoder) -> Decoder:
    def decode(raw: Any, path: KeyPath) -> list[Any]:
        if raw in (None, "", {}):
            return []
        items = raw if isinstance(raw, list) else raw.split(",") if isinstance(raw, str) else [raw]
        decoded = (item(entry, (*path, index)) for index, entry in enumerate(items))
        return [entry for entry in decoded if entry is not None]

    return decode


def map_of(item: Decoder) -> Decoder:
    def decode(raw: Any, path: KeyPath) -> dict[str, Any] | None:
        if raw == MASK:
            return None
        return {key: item(value, at) for key, (value, at) in _entries(raw, path).items()}

    return decode


def _entries(raw: Any, path: KeyPath) -> dict[str, tuple[Any, KeyPath]]:
    if raw is None or raw == MASK:
        return {}
    if isinstance(raw, dict):
        return {str(key): (value, (*path, key)) for key, value in raw.items()}
    if not isinstance(raw, list):
        _expected("a map, or a list of one-key maps", raw, path)
    parts = [_entries(item, (*path, index)) for index, item in enumerate(raw)]
    if all(isinstance(item, dict) or item == MASK for item in raw):
        return {key: entry for part in parts for key, entry in part.items()}
    # Flyte's hook gives up at an empty item, and then each item replaces all before it.
    return parts[-1]


def struct(fields: Mapping[str, Decoder], zero: Json | None = None, keep_empty: bool = False) -> Decoder:
    """Return a decoder for a Go struct. Field names match in any case, and unknown ones are ignored.

    `zero` has the fields that Go prints even when empty. With `keep_empty`, an empty value replaces a built-in one.
    """

    def decode(raw: Any, path: KeyPath) -> Json | None:
        if raw == MASK:
            return None
        if raw is not None and not isinstance(raw, dict):
            _expected(f"a map{_some_of(fields)}", raw, path)
        given = raw or {}
        spellings = {str(key).lower(): key for key in given}
        decoded = dict(zero or {})
        for name, field in fields.items():
            key = name if name in given else spellings.get(name.lower())
            value = None if key is None or given[key] is None else field(given[key], (*path, key))
            if value is not None and (keep_empty or value not in ("", [])):
                decoded[name] = value
        return decoded

    return decode


def _some_of(fields: Mapping[str, Decoder]) -> str:
    return f" with keys such as {', '.join(list(fields)[:3])}" if fields else ""


toleration = struct({"key": text, "operator": text, "value": text, "effect": text, "tolerationSeconds": integer})
tolerations = list_of(toleration)


def fold_map(raw: Any) -> dict[str, Any]:
    """Return a map, or a list of maps merged so that later keys win. Raises Rejected, with a path relative to `raw`."""
    return {key: value for key, (value, _) in _entries(raw, ()).items()}
