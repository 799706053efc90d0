"""Take back a pool's unfinished replacement, in an exported state. Pulumi itself has no command for that.

pulumi stack export | python -m flyte_fleet.resources.restore NAME | pulumi stack import
"""

from __future__ import annotations

import json
import sys

from flyte_fleet.documents.document import Json, dig

# The arguments that hold a pool's name on GKE, EKS and AKS.
_NAME_ARGUMENTS = ("name", "nodeGroupName", "agentPoolName")
_USAGE = "Usage: pulumi stack export | python -m flyte_fleet.resources.restore NAME | pulumi stack import"


def restore(resources: list[Json], name: str) -> bool:
    """Make the pool with this cloud name current again, and mark its replacement for deletion.

    Return False, with nothing changed, if no such pool waits to be deleted.
    """
    waiting = [each for each in resources if each.get("delete") and "flyte-fleet:index:NodePools$" in each["urn"]]
    pool = next((each for each in waiting if name in (dig(each, "inputs", key) for key in _NAME_ARGUMENTS)), None)
    if pool is None:
        return False
    for old in [each for each in waiting if each is pool or _is_part_of(each, pool)]:
        place = next(at for at, each in enumerate(resources) if each is old)
        for at, each in enumerate(resources):
            if each["urn"] == old["urn"] and not each.get("delete"):
                # Pulumi wants the current resource before those that wait, so the two change places.
                resources[at], resources[place] = old, each | {"delete": True}
                break
        del old["delete"]
    return True


def _is_part_of(resource: Json, pool: Json) -> bool:
    """Return whether this is an EKS pool's launch template, or a tag of its Auto Scaling group."""
    group = dig(pool, "outputs", "resources", 0, "autoscalingGroups", 0, "name")
    is_tag = group is not None and dig(resource, "inputs", "autoscalingGroupName") == group
    return is_tag or bool(resource["id"] == dig(pool, "inputs", "launchTemplate", "id"))


def main(arguments: list[str]) -> str | None:
    """Filter standard input to standard output, and return what is wrong, if anything."""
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
