"""One platform of each cloud, for tests of what all of its platforms share."""

from flyte_fleet.clouds.kinds import PLATFORMS

CLOUDS = {platform.cloud: platform for platform in reversed(PLATFORMS.values())}
