"""Messages for a value of the wrong type. They name the type and never the value, which may be a secret."""

from __future__ import annotations

from flyte_fleet.findings import InvalidValue

# Each type's name in a message, and how to write a value of it.
_TYPES: dict[type, tuple[str, str]] = {
    bool: ("true or false", "Write true or false, without quotes."),
    dict: ("a map", "Write `key: value` lines below it."),
    list: ("a list", "Write `- item` lines below it."),
    int: ("a whole number", "Write one, such as 4."),
    str: ("text", "Quote it."),
}


def type_name(value: object) -> str:
    """Return the value's type in words, such as "a list"."""
    names = ((bool, "a boolean"), (str, "text"), (int | float, "a number"), (dict, "a map"), (list, "a list"))
    other = "empty" if value is None else "something else"
    return next((name for kind, name in names if isinstance(value, kind)), other)


def wrong_type(wanted: type, value: object) -> InvalidValue:
    """Return the error for a value that is not of the `wanted` type. Its message is meant to follow a key's name."""
    name, fix = _TYPES[wanted]
    return InvalidValue(f"must be {name}, but is {type_name(value)}", fix)
