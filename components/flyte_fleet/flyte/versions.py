"""Flyte's versions, and how their behaviour differs."""

from __future__ import annotations

import re
from dataclasses import dataclass
from enum import Enum, auto

DEPLOYABLE = "1.13 to 1.16, or 2.0.29 and later"

_VERSION = re.compile(r"[vV]?([0-9]{1,4})\.([0-9]{1,4})\.([0-9]{1,4})")
# A pre-release is written 1.16.0-b2 in Helm and 1.16.0b2 in Python. Flux adds a revision after a plus sign.
_INSTALLED = re.compile(
    rf"(?:flyte(?:-binary|-core)?-)?(?P<release>{_VERSION.pattern})(?P<suffix>(?:[-+_]|\.?(?:a|b|rc|dev))[\w.+-]{{0,80}})?"
)


class Trait(Enum):
    """A behaviour that only some versions of Flyte have."""

    # Reading config: flytestdlib/config/viper/viper.go.
    # YAML 1.2: `yes` is text, and a key written twice stops the server.
    STRICT_YAML = auto()
    RESTORES_DOTTED_KEYS = auto()
    DROPS_LOWER_CASE_TWIN = auto()
    # Building a pod: flyteplugins/go/tasks/pluginmachinery/flytek8s, and flyteadmin.
    TASK_RESOURCES = auto()
    DEVICE_CLASSES = auto()
    LOADS_POD_TEMPLATES = auto()
    KEEPS_TEMPLATE_INIT_CONTAINERS = auto()
    READS_TEMPLATE_RESOURCES = auto()
    SKIPS_REPEATED_RULES = auto()
    # Earlier versions are built on Kubernetes 1.28's types, which lack a pod's `resourceClaimTemplateName`.
    KEEPS_RESOURCE_CLAIMS = auto()
    # Creating a pod: the status Invalid fails the task at once, where earlier versions retry it as a system error.
    FAILS_ON_INVALID = auto()
    # The chart.
    CONSOLE_DEPLOYMENT = auto()
    AGENT_SUBCHART = auto()
    CONNECTOR_SUBCHART = auto()
    CONNECTOR_BY_DEFAULT = auto()
    ECHO_PLUGIN = auto()
    # The flytekit of the same release.
    NEWER_DEVICE_CONSTANTS = auto()


@dataclass(frozen=True, order=True)
class FlyteVersion:
    major: int
    minor: int
    patch: int

    @staticmethod
    def parse(text: str) -> FlyteVersion:
        """Parse a version such as 1.16.8 or v2.0.42. Raises ValueError."""
        match = _VERSION.fullmatch(text.strip())
        if not match:
            raise ValueError(
                f"{text[:40]!r} is not a Flyte version; write the chart's three numbers, such as 1.16.8 or 2.0.42"
            )
        return FlyteVersion(*map(int, match.groups()))

    @staticmethod
    def parse_installed(text: str) -> tuple[FlyteVersion, bool]:
        """Return the version of a chart as `helm list` shows it, and whether it is a pre-release. Raises ValueError."""
        match = _INSTALLED.fullmatch(text.strip())
        is_early = bool(match and match["suffix"] and match["suffix"][0] not in "+_")
        return FlyteVersion.parse(match["release"] if match else text), is_early

    @property
    def deployable(self) -> bool:
        """Return whether a fleet supports this version. Flyte 2 before 2.0.29 never loads PodTemplates."""
        return self.within(VersionRange((1, 13, 0), (1, 17, 0))) or self.within(VersionRange((2, 0, 29), (3, 0, 0)))

    @property
    def has_chart(self) -> bool:
        """Return whether a chart of this version is known to be published. Some releases of Flyte have none."""
        return any((last.major, last.minor) == (self.major, self.minor) and self <= last for last in LAST_CHARTS)

    def within(self, versions: VersionRange) -> bool:
        return versions.first <= (self.major, self.minor, self.patch) < versions.before

    def has(self, trait: Trait) -> bool:
        return any(map(self.within, _TRAITS[trait]))

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}.{self.patch}"


@dataclass(frozen=True)
class VersionRange:
    """The versions from `first` up to, but not including, `before`."""

    first: tuple[int, int, int] = (0, 0, 0)
    before: tuple[int, int, int] = (10_000, 0, 0)


FLYTE_1 = VersionRange(before=(2, 0, 0))
FLYTE_2 = VersionRange((2, 0, 0))
OLDEST_MODELLED = FlyteVersion(1, 13, 0)

# The last chart of each minor version in the index of Flyte's repository, on 2026-08-15.
LAST_CHARTS = tuple(map(FlyteVersion.parse, ("1.13.3", "1.14.1", "1.15.3", "1.16.8", "2.0.42")))

# From a scan of every stable tag of flyteorg/flyte from 1.13.0 to 2.0.43, and of the published charts.
_TRAITS: dict[Trait, tuple[VersionRange, ...]] = {
    Trait.STRICT_YAML: (VersionRange((1, 16, 6), (2, 0, 0)), VersionRange((2, 0, 39))),
    Trait.RESTORES_DOTTED_KEYS: (VersionRange((1, 16, 7), (2, 0, 0)), VersionRange((2, 0, 39))),
    Trait.DROPS_LOWER_CASE_TWIN: (VersionRange((2, 0, 39)),),
    Trait.TASK_RESOURCES: (FLYTE_1,),
    Trait.DEVICE_CLASSES: (FLYTE_2,),
    Trait.LOADS_POD_TEMPLATES: (FLYTE_1, VersionRange((2, 0, 29))),
    Trait.KEEPS_TEMPLATE_INIT_CONTAINERS: (VersionRange(before=(1, 14, 0)),),
    Trait.READS_TEMPLATE_RESOURCES: (VersionRange((1, 16, 0), (2, 0, 0)),),
    Trait.SKIPS_REPEATED_RULES: (VersionRange((2, 0, 24)),),
    Trait.KEEPS_RESOURCE_CLAIMS: (VersionRange((1, 16, 4), (2, 0, 0)), VersionRange((2, 0, 29))),
    Trait.FAILS_ON_INVALID: (VersionRange((1, 16, 7), (2, 0, 0)), VersionRange((2, 0, 39))),
    Trait.CONSOLE_DEPLOYMENT: (VersionRange((2, 0, 21)),),
    Trait.AGENT_SUBCHART: (VersionRange(before=(1, 16, 0)),),
    Trait.CONNECTOR_SUBCHART: (VersionRange((1, 16, 0), (2, 0, 0)), VersionRange((2, 0, 27))),
    Trait.CONNECTOR_BY_DEFAULT: (VersionRange((2, 0, 27)),),
    Trait.ECHO_PLUGIN: (VersionRange((1, 13, 2), (2, 0, 0)),),
    Trait.NEWER_DEVICE_CONSTANTS: (VersionRange((1, 16, 0), (2, 0, 0)),),
}
