"""Undoes a pool's unfinished replacement by editing an exported state. Pulumi has no command for that.

pulumi stack export | python -m flyte_fleet.resources.restore NAME | pulumi stack import
"""

from __future__ import annotations

import json
import sys

from flyte_fleet.clouds.kinds import PLATFORMS
from flyte_fleet.documents.document import Json, dig
from flyte_fleet.resources.packages import cloud_package

_USAGE = "Usage: pulumi stack export | python -m flyte_fleet.resources.restore NAME | pulumi stack import"


def restore(resources: list[Json], name: str) -> bool:
    """Make the pool with this name in the cloud current again, and mark its replacement for deletion.

    Return False, with nothing changed, if no such pool waits to be deleted.
    """
    waiting = [each for each in resources if each.get("delete") and "flyte-fleet:index:NodePools$" in each["urn"]]
    for cloud in sorted({platform.cloud for platform in PLATFORMS.values()}):
        package = cloud_package(cloud)
        for pool in waiting:
            if dig(pool, "inputs", package.name_argument) == name:
                _make_current(
                    resources, [each for each in waiting if each is pool or package.belongs_to_pool(each, pool)]
                )
                return True
    return False


def _make_current(resources: list[Json], restored: list[Json]) -> None:
    for old in restored:
        place = next(at for at, each in enumerate(resources) if each is old)
        for at, each in enumerate(resources):
            if each["urn"] == old["urn"] and not each.get("delete"):
                # Pulumi needs the current resource before those that await deletion, so the two swap places.
                resources[at], resources[place] = old, each | {"delete": True}
                break
        del old["delete"]


def main(arguments: list[str]) -> str | None:
    """Read a state from standard input and print the edited one. Return an error message, or None."""
    if len(arguments) != 1:
        return _USAGE
    try:
        state = json.load(sys.stdin)
    except ValueError:
        state = None
    resources = dig(state, "deployment", "resources")
    if not isinstance(resources, list):
        return f"The input is not an exported stack that has resources.\n{_USAGE}"
    if not restore(resources, arguments[0]):
        return f"No pool named {arguments[0]!r} waits to be deleted in this stack. Give the pool's name in its cloud."
    json.dump(state, sys.stdout)
    return None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
