"""Resource quantities, read and printed as apimachinery's `resource.Quantity` does."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache
from typing import Literal

from flyte_fleet.findings import InvalidValue

_BINARY = {"": 0, "Ki": 1, "Mi": 2, "Gi": 3, "Ti": 4, "Pi": 5, "Ei": 6}
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_QUANTITY = re.compile(
    r"([-+]?(?:[0-9]{1,40}(?:\.[0-9]{0,40})?|\.[0-9]{1,40}))([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2}|)"
)
_SYNTAX = "Write a number with an optional suffix, such as 500m, 4 or 16Gi."

KIB, MIB, GIB = 2**10, 2**20, 2**30


@dataclass(frozen=True, order=True)
class Quantity:
    nanos: int
    style: Literal["binary", "decimal", "exponent"] = field(default="decimal", compare=False)

    @staticmethod
    def parse(value: object) -> Quantity:
        """Parse text or a number. Raises InvalidValue, with the likely spelling as its fix."""
        if isinstance(value, str):
            return _parse(value)
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise InvalidValue("this is not a quantity", _SYNTAX)
        return _parse(str(value))

    @staticmethod
    def parse_amount(value: object) -> Quantity:
        """Parse a request, a limit or a size, which cannot be negative. Raises InvalidValue."""
        quantity = Quantity.parse(value)
        if quantity.nanos < 0:
            raise InvalidValue(f"the quantity {quantity} is negative", "Remove the minus sign.")
        return quantity

    @property
    def millis(self) -> int:
        return -(-self.nanos // 10**6)

    @property
    def units(self) -> int:
        """Return the quantity in whole units, rounded up, as Go's `Value()` does."""
        return -(-self.nanos // 10**9)

    def __bool__(self) -> bool:
        return self.nanos != 0

    def __str__(self) -> str:
        if not self.nanos:
            return "0"
        if self.style == "binary" and self.nanos % 10**9 == 0 and abs(self.units) >= KIB:
            suffix = next(name for name in reversed(_BINARY) if self.units % KIB ** _BINARY[name] == 0)
            return f"{self.units // KIB ** _BINARY[suffix]}{suffix}"
        suffix = next(name for name in reversed(_DECIMAL) if self.nanos % 10 ** (_DECIMAL[name] + 9) == 0)
        exponent = _DECIMAL[suffix]
        ending = f"e{exponent}" if self.style == "exponent" and exponent else suffix
        return f"{self.nanos // 10 ** (exponent + 9)}{ending}"


@lru_cache(maxsize=4096)
def _parse(text: str) -> Quantity:
    match = _QUANTITY.fullmatch(text)
    if not match:
        raise InvalidValue(f"{text[:40]!r} is not a quantity", _fix_for(text))
    number, suffix = Fraction(match[1]) * 10**9, match[2]
    if suffix in _DECIMAL:
        return Quantity(math.ceil(number * Fraction(10) ** _DECIMAL[suffix]))
    if suffix in _BINARY:
        return Quantity(math.ceil(number * KIB ** _BINARY[suffix]), "binary")
    return Quantity(math.ceil(number * Fraction(10) ** int(suffix[1:])), "exponent")


def _fix_for(text: str) -> str:
    sized = re.fullmatch(r"\s*([0-9.]{1,20})\s*([kmgtp])(i?)b?\s*", text, re.IGNORECASE)
    if not sized:
        return _SYNTAX
    number, letter = sized[1], sized[2].upper()
    if sized[3]:
        return f"Write {number}{letter}i."
    return f"Write {number}{letter}i for powers of 1024, or {number}{letter.replace('K', 'k')} for powers of 1000."
