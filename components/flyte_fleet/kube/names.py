"""The syntax of names, label keys and label values. Each check returns what is wrong, or None."""

from __future__ import annotations

import re

_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = re.compile(rf"{_DNS_LABEL}(\.{_DNS_LABEL})*")
_WORD = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?")
_WORD_RULE = "letters, digits, '-', '_' and '.', with a letter or digit at each end"

ARCH_LABEL = "kubernetes.io/arch"
OS_LABEL = "kubernetes.io/os"
HOSTNAME_LABEL = "kubernetes.io/hostname"
INSTANCE_TYPE_LABEL = "node.kubernetes.io/instance-type"
REGION_LABEL = "topology.kubernetes.io/region"
ZONE_LABEL = "topology.kubernetes.io/zone"


def dns_label_problem(name: str, longest: int = 63) -> str | None:
    if len(name) > longest:
        return f"is too long: {len(name)} characters, where the limit is {longest}"
    if not re.fullmatch(_DNS_LABEL, name):
        return "may hold only lower-case letters, digits and '-', with a letter or digit at each end"
    return None


def label_value_problem(value: str) -> str | None:
    if len(value) > 63:
        return f"is too long: {len(value)} characters, where the limit is 63"
    return None if not value or _WORD.fullmatch(value) else f"may hold only {_WORD_RULE}"


def label_key_problem(key: str) -> str | None:
    prefix, slash, name = key.rpartition("/")
    if slash and (len(prefix) > 253 or not _SUBDOMAIN.fullmatch(prefix)):
        return "needs a lower-case DNS name before the '/'"
    return label_value_problem(name) if name else "has no name"


def in_domain(key: str, domain: str) -> bool:
    """Return whether the key's prefix is `domain` or one of its subdomains."""
    prefix = key.rpartition("/")[0]
    return prefix == domain or prefix.endswith(f".{domain}")
