"""Read an existing install from its values, nodes and manifests, and read a task to simulate on it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from flyte_fleet.clouds.kinds import PLATFORMS
from flyte_fleet.clouds.listing import kind_of
from flyte_fleet.clouds.platform import Kind
from flyte_fleet.documents.document import Document, dig
from flyte_fleet.documents.files import display_name, parse_map, parse_values, read_text
from flyte_fleet.documents.scalars import PULUMI
from flyte_fleet.findings import FleetError, Where, fault, listed
from flyte_fleet.flyte.layouts import written_config
from flyte_fleet.flyte.task import Task
from flyte_fleet.flyte.versions import FlyteVersion, VersionRange
from flyte_fleet.flyte.written import Part, WrittenConfig
from flyte_fleet.kube.names import dns_label_problem
from flyte_fleet.live.config_maps import config_files, config_maps_in, is_kubernetes_object
from flyte_fleet.live.listings import read_manifests, read_nodes
from flyte_fleet.placement.installation import Installation
from flyte_fleet.spec.validation import read_section
from flyte_fleet.spec.workload import WorkloadSpec

_KNOWN_VERSIONS = VersionRange((1, 0, 0), (3, 0, 0))


@dataclass(frozen=True)
class Install:
    # Each node counts as its own pool. Flyte's config is in `written`, because the values can have any layout.
    installation: Installation
    written: WrittenConfig
    # Whether `--namespace` or a ConfigMap gave Flyte's namespace.
    knows_namespace: bool = False


def read_install(
    values: Sequence[Path],
    nodes: Path | None,
    flyte_version: str,
    manifests: Sequence[Path] = (),
    kind: str | None = None,
    release: str | None = None,
    namespace: str | None = None,
) -> Install:
    version = _read_version(flyte_version)
    known_kind = read_kind(kind)
    if namespace is not None and (problem := dns_label_problem(namespace)):
        raise FleetError([fault(Where("--namespace"), f"a namespace {problem}", "`helm list -A` shows Flyte's.")])
    layers, files, seen_in = _read_values(values, version)
    namespace = namespace or seen_in
    written = written_config(layers, version, release or "flyte-binary", namespace or "flyte", files)
    live_nodes = read_nodes(nodes) if nodes else []
    installation = Installation(
        flyte_version=version,
        values=written.values,
        manifests=tuple(manifest for path in manifests for manifest in read_manifests(path)),
        pools={node.name: (node,) for node in live_nodes},
        kind=known_kind or kind_of(live_nodes),
        release=written.release,
        namespace=written.namespace,
        value_sources=tuple(layers),
    )
    return Install(installation, written, namespace is not None)


def read_kind(text: str | None) -> Kind | None:
    """Return the value of `--kind`, if one was given. Raises FleetError."""
    kind = next((known for known in PLATFORMS if known == text), None)
    if text is not None and kind is None:
        fix = f"Use {listed(list(PLATFORMS), last='or')}."
        raise FleetError([fault(Where("--kind"), f"unknown cluster kind {text[:63]!r}", fix)])
    return kind


def _read_version(text: str) -> FlyteVersion:
    fix = "`helm list -A` shows the chart's version."
    try:
        version = FlyteVersion.parse(text.strip().removeprefix("flyte-binary-").removeprefix("flyte-core-"))
    except ValueError as error:
        raise FleetError([fault(Where("--flyte-version"), str(error), fix)]) from None
    if not version.within(_KNOWN_VERSIONS):
        raise FleetError([fault(Where("--flyte-version"), f"{version} is neither Flyte 1 nor Flyte 2", fix)])
    return version


def _read_values(paths: Sequence[Path], version: FlyteVersion) -> tuple[list[Document], list[Part], str | None]:
    """Return the Helm values and fragments, the config files from ConfigMaps, and those ConfigMaps' namespace."""
    layers: list[Document] = []
    files: list[Part] = []
    namespace = None
    for path in paths:
        text, name = read_text(path), display_name(path)
        documents = parse_values(text, name)
        objects = list(filter(is_kubernetes_object, documents))
        layers += [document for document in documents if not is_kubernetes_object(document)]
        before, lines = len(files), text.split("\n")
        for config_map in (found for document in objects for found in config_maps_in(document)):
            if parts := config_files(config_map, lines, version):
                files += parts
                namespace = dig(config_map.data, "metadata", "namespace") or namespace
        if objects and len(files) == before:
            message = (
                "this file holds Kubernetes objects, and none is a ConfigMap with Flyte's plugins or task_resources"
            )
            fix = "Give the output of `helm get values RELEASE -n NAMESPACE`, or Flyte's own ConfigMap."
            raise FleetError([fault(Where(name), message, fix)])
    return layers, files, namespace if isinstance(namespace, str) else None


def read_task(path: Path | None, flags: Mapping[str, object]) -> Task:
    """Return the task that a file with a workload's keys describes. Flags override the file."""
    document = parse_map(read_text(path), display_name(path), PULUMI) if path else Document({}, "the command line")
    given = {key: value for key, value in flags.items() if value is not None}
    return read_section(WorkloadSpec, replace(document, data=document.data | given)).task()
