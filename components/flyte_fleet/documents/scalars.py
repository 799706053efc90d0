"""What an unquoted YAML scalar means to the Go program that will read it."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO]?[0-7]+|0|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_LONGEST_NUMBER = 400


def _spellings(value: bool, *words: str) -> dict[str, bool]:
    return {spelling: value for word in words for spelling in (word, word.capitalize(), word.upper())}


@dataclass(frozen=True)
class Dialect:
    """The rules of one YAML parser."""

    booleans: Mapping[str, bool]
    # Whether `<<` replaces the keys written above it, against the YAML specification.
    merge_replaces: bool = False

    def resolve(self, text: str) -> str | bool | int | float | None:
        """Return the value of an unquoted scalar."""
        if text in _NULLS:
            return None
        if text in self.booleans:
            return self.booleans[text]
        if text[0] not in "+-.0123456789" or len(text) > _LONGEST_NUMBER:
            return text
        digits = text.replace("_", "")
        if _INTEGER.fullmatch(digits):
            is_bare_octal = re.fullmatch(r"[-+]?0[0-7]+", digits)
            number = int(digits, 8 if is_bare_octal else 0)
            if abs(number) < 2**64:
                return number
        if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)):
            return float(digits)
        return text


# Pulumi reads stack files with go-yaml v3. Helm and kubectl use v2, where `yes` and `off` are booleans.
PULUMI = Dialect(_spellings(True, "true") | _spellings(False, "false"))
HELM = Dialect(
    _spellings(True, "true", "yes", "y", "on") | _spellings(False, "false", "no", "n", "off"), merge_replaces=True
)
