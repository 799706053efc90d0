"""A cloud's rules stay in its own folders. These tests read the package's source."""

import ast
from functools import cache
from pathlib import Path

import pytest

import flyte_fleet
from flyte_fleet.clouds.kinds import PLATFORMS
from tests.clouds.support import CLOUDS

pytestmark = pytest.mark.slow

PACKAGE = Path(flyte_fleet.__file__).parent
# These name each platform or provisioner once, to register it. They may not branch on one.
REGISTRIES = {"clouds/kinds.py", "clouds/listing.py", "plan/provisioners/__init__.py"}
# A provisioner or a routing policy that only one cloud has is part of that cloud.
OF_ONE_CLOUD = {"plan/provisioners/autopilot.py": "gcp", "admission/by_selector.py": "gcp"}


@cache
def sources():
    paths = sorted(PACKAGE.rglob("*.py"))
    return {path.relative_to(PACKAGE).as_posix(): ast.parse(path.read_text(encoding="utf-8")) for path in paths}


@cache
def code_of(tree):
    """Return the nodes of the tree, without the `Literal[...]` types that list a key's choices."""
    nodes = [tree]
    for node in nodes:
        if not (isinstance(node, ast.Subscript) and getattr(node.value, "id", None) == "Literal"):
            nodes.extend(ast.iter_child_nodes(node))
    return nodes


def strings_in(node):
    return {part.value for part in code_of(node) if isinstance(part, ast.Constant) and isinstance(part.value, str)}


def names_in(node):
    fields = ("id", "attr", "name", "arg")
    return {name for part in code_of(node) for field in fields if isinstance(name := getattr(part, field, None), str)}


def imports_in(tree):
    for node in code_of(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from (f"{getattr(node, 'module', '')}.{alias.name}.".lstrip(".") for alias in node.names)


def special_cases(tree, cloud, is_registry=False):
    """Return how the code singles out the cloud: by its module, by one of its kinds or by its name."""
    platforms = [platform for platform in PLATFORMS.values() if platform.cloud == cloud]
    words = {cloud, *(word for platform in platforms for word in (platform.kind, platform.title))}
    branches = [node for node in code_of(tree) if isinstance(node, ast.Compare | ast.Match)]
    # `azure` is also a storage provider in Flyte's chart, where it says nothing of the cluster.
    about_clusters = [node for node in branches if names_in(node) & {"cloud", "kind", "platform", "title"}]
    found = {word for node in about_clusters for word in strings_in(node) & words}
    if not is_registry:
        found |= strings_in(tree) & (words - {CLOUDS[cloud].identity.storage_provider})
        folders = (f"flyte_fleet.clouds.{cloud}.", f"flyte_fleet.resources.{cloud}.")
        found |= {name for name in imports_in(tree) if name.startswith(folders)}
    return found


def knows_autopilot(tree):
    return "gke-autopilot" in strings_in(tree) or any("autopilot" in name.lower() for name in names_in(tree))


@pytest.mark.parametrize("cloud", sorted(CLOUDS))
def test_no_code_outside_a_clouds_folders_singles_it_out(cloud):
    found = {
        path: special_cases(tree, cloud, path in REGISTRIES)
        for path, tree in sources().items()
        if not path.startswith((f"clouds/{cloud}/", f"resources/{cloud}/")) and OF_ONE_CLOUD.get(path) != cloud
    }
    assert {path: cases for path, cases in found.items() if cases} == {}


def test_at_most_five_files_test_for_autopilot():
    files = [path for path, tree in sources().items() if path not in REGISTRIES and knows_autopilot(tree)]
    assert 0 < len(files) <= 5, files


@pytest.mark.parametrize(
    ("cloud", "code"),
    [
        ("gcp", 'if platform.kind == "gke-autopilot": pass'),
        ("gcp", "from flyte_fleet.clouds.gcp import gke"),
        ("aws", "from flyte_fleet.clouds import aws"),
        ("aws", "import flyte_fleet.resources.aws.eks"),
        ("aws", 'LIMITS = {"eks": 63}'),
        ("aws", 'is_eks = platform.title == "EKS"'),
        ("azure", 'scope = group if platform.cloud == "azure" else location'),
        ("azure", 'match platform.cloud:\n case "azure": pass'),
    ],
)
def test_a_special_case_is_noticed(cloud, code):
    assert special_cases(ast.parse(code), cloud)


def test_a_registry_may_list_a_cloud_and_may_not_branch_on_it():
    assert not special_cases(ast.parse('CLASSES = {"aws": Eks}'), "aws", is_registry=True)
    assert special_cases(ast.parse('if cloud == "aws": pass'), "aws", is_registry=True)
