"""Finding Flyte's config in the values of flyte-binary or flyte-core, or in a fragment of either."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from flyte_fleet.documents.document import Document, Json, dig
from flyte_fleet.documents.secrets import MASK, secret_paths
from flyte_fleet.flyte.config import CHART_FILES, CORE_FILE, INLINE_FILE
from flyte_fleet.flyte.options import K8S, K8S_OPTIONS
from flyte_fleet.flyte.values import COMPONENTS, INLINE, external_config_key, merge_values
from flyte_fleet.flyte.versions import FlyteVersion
from flyte_fleet.flyte.written import Keys, Part, WrittenConfig

# The top-level keys of Flyte's config that affect a task's pod.
SECTIONS = ("plugins", "task_resources", "namespace_mapping", "actions", "executor")

# Each key under flyte-core's `configmap` is a file, of which one section is read. A section's usual file comes last.
_CORE_FILES = {
    **dict.fromkeys(("copilot", "core", "enabled_plugins", "task_logs", "k8s"), "plugins"),
    **dict.fromkeys(("adminServer", "task_resource_defaults"), "task_resources"),
    "namespace_config": "namespace_mapping",
}
# charts/flyte-core/values.yaml. Its limits are the same as the built-in ones.
_CORE_DEFAULTS = {"task_resource_defaults.yaml": {"task_resources": {"defaults": {"cpu": "100m", "memory": "500Mi"}}}}
# Where another chart, such as the sandbox's, has Flyte as a dependency.
_SUBCHARTS = ("flyte-binary", "flyte-core", "flyte")


def written_config(
    documents: Sequence[Document],
    version: FlyteVersion,
    release: str = "flyte-binary",
    namespace: str = "flyte",
    config_maps: Sequence[Part] = (),
    fragments: bool = True,
) -> WrittenConfig:
    """Return the config that the documents hold, merged as in Helm on top of the files in `config_maps`.

    With `fragments`, a document may also be a piece of Flyte's config with no chart keys around it.
    """
    charts = [chart_values(document) for document in documents]
    values = _masked(merge_values(*(chart.data for _, chart in charts)))
    is_core = "configmap" in values and "configuration" not in values
    is_binary = not is_core and ("configuration" in values or not config_maps)
    parts = list(config_maps)
    for above, chart in charts:
        if is_core and "configmap" in chart.data:
            parts += _core_parts(chart, above)
        elif "configuration" in chart.data or not fragments or not any(_fragments(chart)):
            parts += [] if is_core or external_config_key(values) else _binary_parts(chart, above, version)
        else:
            parts += [_assign_file(part, parts, is_core) for part in _fragments(chart)]
    if is_core:
        parts = [*_core_parts(Document({}), (), always=("k8s", "task_resource_defaults")), *parts]
    elif not parts:
        parts = [Part(Document({}), INLINE_FILE, INLINE)]
    files = _masked(merge_values(*({part.file: part.config} for part in parts)))
    defaults = _CORE_DEFAULTS if is_core else CHART_FILES if is_binary else {}
    everything = (*(part.document for part in config_maps), *(chart for _, chart in charts))
    return WrittenConfig(version, everything, values, tuple(parts), files, defaults, release, namespace)


def chart_values(document: Document) -> tuple[Keys, Document]:
    """Return the keys above Flyte's values, if it is a subchart, and those values."""
    for name in _SUBCHARTS:
        if any(dig(document.data, name, key) is not None for key in ("configuration", "configmap")):
            return (name,), document.under(name)
    return (), document


def _binary_parts(chart: Document, above: Keys, version: FlyteVersion) -> Iterator[Part]:
    if version.major > 1 and chart.data.get(COMPONENTS):
        yield Part(chart.under(COMPONENTS), CORE_FILE, (*above, COMPONENTS))
    if "inline" in (chart.data["configuration"] if isinstance(chart.data.get("configuration"), dict) else ()):
        yield Part(chart.under(*INLINE), INLINE_FILE, (*above, *INLINE))
    else:
        yield Part(Document({}), INLINE_FILE, (*above, *INLINE))


def _core_parts(chart: Document, above: Keys, always: Keys = ()) -> Iterator[Part]:
    for key, section in _CORE_FILES.items():
        if key in always or dig(chart.data, "configmap", key) is not None:
            document = Document({}) if key in always else chart.under("configmap", key)
            is_templated = key != "namespace_config"
            yield Part(document, f"{key}.yaml", (*above, "configmap", key), templated=is_templated, section=section)


def _fragments(document: Document) -> Iterator[Part]:
    """Yield the pieces of config in a document that is not a chart's whole values.

    A piece counts as a Helm template only if its keys show that it was cut from a chart's values.
    """
    data = document.data
    if "inline" in data:
        yield Part(document.under("inline"), INLINE_FILE, ("inline",))
    if "k8s" in data:
        if dig(data, "k8s", "plugins"):
            # Cut from flyte-core's values, below `configmap:`.
            yield Part(document.under("k8s"), INLINE_FILE, ("k8s",), section="plugins")
        else:
            yield Part(document.under("k8s"), INLINE_FILE, ("k8s",), K8S, templated=False)
    if "task_resource_defaults" in data:
        key = "task_resource_defaults"
        yield Part(document.under(key), INLINE_FILE, (key,), section="task_resources")
    if options := {key: item for key, item in data.items() if key in K8S_OPTIONS}:
        yield Part(replace(document, data=options), INLINE_FILE, (), K8S, templated=False)
    for section in SECTIONS:
        if any(key.lower().partition(".")[0] == section for key in data):
            yield Part(document, INLINE_FILE, templated=False, section=section)
    if data.keys() & {*SECTIONS, "k8s", "task_resource_defaults"} or options:
        # An empty part, so that a fix can add a section that the fragment lacks.
        yield Part(Document({}), INLINE_FILE)


def _assign_file(part: Part, earlier: Sequence[Part], is_core: bool) -> Part:
    """Assign a fragment to the config file that already has its section."""
    section = part.section or (part.root[0] if part.root else None)
    if is_core and section in ("plugins", "task_resources"):
        return replace(part, file="k8s.yaml" if section == "plugins" else "task_resource_defaults.yaml")
    below = K8S if section == "plugins" else (str(section),)
    return replace(part, file=max((other.file for other in earlier if dig(other.config, *below)), default=part.file))


def _masked(values: Json) -> Json:
    """Mask the secrets in place. A selector's key that has a slash is a label, even if it ends like a secret's name."""
    for *above, key in list(secret_paths(values)):
        parent: Any = dig(values, *above)
        if "/" not in str(key) or not any("selector" in str(step).lower() for step in above):
            parent[key] = MASK
    return values
