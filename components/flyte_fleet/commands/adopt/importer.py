"""Build a stack that describes the pools in a listing of nodes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from flyte_fleet import keys
from flyte_fleet.admission.policy import FIRST_MINOR
from flyte_fleet.assessment import assess
from flyte_fleet.clouds.kinds import PLATFORMS
from flyte_fleet.clouds.listing import CONVENTIONS, KARPENTER_POOL_LABELS, kind_of, pool_label_of
from flyte_fleet.clouds.platform import Kind, Platform
from flyte_fleet.commands.adopt.node_pools import NodePools, kind_shown_by
from flyte_fleet.commands.adopt.old_values import OldValues
from flyte_fleet.commands.adopt.placements import OldPlacement
from flyte_fleet.commands.adopt.pools import PoolReader
from flyte_fleet.documents.document import Document, Json
from flyte_fleet.findings import Finding, FleetError, Where, fault, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.flyte.config import FlyteConfig
from flyte_fleet.flyte.versions import FlyteVersion
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.kube.names import REGION_LABEL, ZONE_LABEL
from flyte_fleet.kube.nodes import Node
from flyte_fleet.kube.taints import Toleration
from flyte_fleet.live.classification import permanent_taints
from flyte_fleet.live.gitops.reader import GivenValues
from flyte_fleet.live.gitops.remarks import values_remarks
from flyte_fleet.live.gpus import MODEL_LABELS
from flyte_fleet.live.karpenter import karpenter_pools
from flyte_fleet.live.pools import is_rendered, pool_name
from flyte_fleet.live.values_objects import objects_in_values
from flyte_fleet.placement.installation import Installation
from flyte_fleet.placement.namespaces import title
from flyte_fleet.plan.node_keys import keys_beside
from flyte_fleet.plan.provisioners import read_hardware
from flyte_fleet.spec.model import ClusterSpec, PoolSpec
from flyte_fleet.spec.reading import declare
from flyte_fleet.spec.validation import ErrorList, validate


@dataclass(frozen=True)
class Imported:
    # The stack's config, without the `flyte-fleet:` prefix on its keys.
    config: Json
    # The keys whose values had to be guessed, as `section.key`.
    assumed: Sequence[str]
    # Notes, and any error that `check` would find in the stack.
    findings: Sequence[Finding]
    # What to say above a pool whose keys cannot describe all of its nodes.
    comments: Mapping[str, str]


def import_stack(
    nodes: Sequence[Node],
    given: GivenValues,
    values_files: Sequence[str] = (),
    root: Path = Path(),
    version: FlyteVersion | None = None,
    kind: Kind | None = None,
    of_karpenter: Sequence[Json] = (),
) -> Imported:
    """Return a stack for the nodes and values. Raises FleetError.

    `values_files` has the paths of the given values as a stack in `root` would write them, or is empty if it cannot.
    `of_karpenter` has NodePools and node classes.
    """
    if not (nodes or karpenter_pools(of_karpenter)):
        fix = "Add the output of `kubectl get nodepools -o yaml`, or of `kubectl get nodes -o json`."
        raise FleetError([fault(Where("--manifests"), "the files have no node and no NodePool", fix)])
    kind = kind or kind_of(nodes) or kind_shown_by(of_karpenter)
    if kind is None:
        message = "the nodes' labels do not show which kind of cluster this is"
        raise FleetError([fault(Where("--kind"), message, f"Pass --kind with one of {', '.join(PLATFORMS)}.")])
    platform, values, minor = PLATFORMS[kind], OldValues(given, version), _kubernetes_minor(nodes)
    notes: list[Finding] = []
    assumed = ["cluster.version"] * (minor is None) + ["flyte.version"] * (version is None)
    # Assume a version without the routing policy, so that the stack promises no more than the cluster can do.
    minor = minor or FIRST_MINOR - 1
    node_pools = NodePools(of_karpenter, platform, minor, notes)
    unlisted = list(_unlisted_pools(nodes, bool(node_pools)))
    nodes = node_pools.with_possible_nodes(nodes)
    version, config = values.version, values.config
    objects = objects_in_values(given, values.written)
    templates = tuple(one for one in objects if one["kind"] == "PodTemplate")
    before = OldPlacement(values, nodes, Installation(version, {}, templates, {}, kind))
    model_label = _model_label(nodes, platform, values)
    reader = PoolReader(platform, minor, model_label, values, before, notes, node_pools)
    pools = reader.pools(nodes)
    if not pools:
        causes = [(note.message, note.fix) for note in notes] or [("the files have no pool to import", "")]
        raise FleetError(fault(Where("--nodes"), *cause) for cause in causes)
    cluster = {
        "kind": kind,
        "location": _region(nodes, platform),
        "version": f"1.{minor}",
        "karpenter": node_pools.mode,
    }
    default = _default_accelerator(pools, platform, config, keys_beside(model_label).accelerator, notes)
    flyte = {"version": str(version), "namespace": values.task_namespace, "default_accelerator": default}
    stack = {
        "deploy": "none",
        "cluster": _non_empty(cluster | {"accelerator_label": model_label}),
        "pools": pools,
        "flyte": _non_empty(flyte),
    }
    notes += [*_assumption_notes(nodes, assumed, stack), *node_pools.remarks(), *unlisted]
    notes += (finding("import-values", message, "", where) for where, message in values.dropped(config))
    described = {pool.get("existing") for pool in pools.values()}
    taints = {
        taint for node in nodes if pool_name(node) in described or None in described for taint in permanent_taints(node)
    }
    carried = values.carried(config, sorted(taints))
    choices: list[Json] = [{"values": carried}, {}]
    has_more = values.has_more_than_placement()
    if has_more and values_files and values.is_for_the_chart:
        cloud_label = CONVENTIONS[kind].automatic_model_label
        overrides = values.overrides(carried, keys_beside(cloud_label if platform.makes_node_per_pod else model_label))
        choices.insert(0, {"values_files": list(values_files), "values": overrides})
    chosen, failures, errors, planned = _first_that_passes(stack, choices, root)
    if failures or (has_more and "values_files" not in chosen["flyte"]):
        notes.append(_values_left_out(chosen, failures))
    if objects and "values_files" not in chosen["flyte"]:
        names = listed(sorted(set(map(title, objects))))
        fix = "Create those that tasks still need with clusterResourceTemplates, in your values for flyte-binary."
        notes.append(finding("import-values", f"the stack lacks what your values also create: {names}", fix))
    notes += (finding("import-values", one.message, one.advice, one.where) for one in values_remarks(given))
    changes: list[Finding] = []
    if before.doubt and values.written.documents:
        message = f"where tasks run today was not compared with the stack, because {before.doubt}"
        notes.append(finding("import-values", message, "Compare the tables of `doctor` and `check` yourself."))
    elif planned and not (before.doubt or platform.makes_node_per_pod):
        changes += before.changes(planned)
    return Imported(chosen, assumed, [*errors, *changes, *notes], reader.comments)


def _non_empty(section: Json) -> Json:
    return {key: value for key, value in section.items() if value}


def _kubernetes_minor(nodes: Sequence[Node]) -> int | None:
    """Return the minor version of the newest kubelet. The control plane is at least that new."""
    return max(filter(None, (node.kubelet_minor for node in nodes)), default=None)


def _region(nodes: Sequence[Node], platform: Platform) -> str | None:
    def region(node: Node) -> str | None:
        return node.labels.get(REGION_LABEL) or CONVENTIONS[platform.kind].region_of(node.labels.get(ZONE_LABEL, ""))

    return next((name for name, _ in Counter(filter(None, map(region, nodes))).most_common(1)), None)


def _model_label(nodes: Sequence[Node], platform: Platform, values: OldValues) -> str | None:
    if platform.makes_node_per_pod:
        return None
    cloud_label = CONVENTIONS[platform.kind].automatic_model_label
    for key in (values.option("gpu-device-node-label"), *MODEL_LABELS):
        is_usable = isinstance(key, str) and (not platform.reserves(key) or key == cloud_label)
        if is_usable and any(key in node.labels for node in nodes):
            return None if key == keys.ACCELERATOR else str(key)
    return None


def _default_accelerator(
    pools: dict[str, Json], platform: Platform, config: FlyteConfig, label_key: str, notes: list[Finding]
) -> str | None:
    """Return the GPU model that tasks get today if they name none. Of several, choose the one with least memory."""
    lists = (config.default_tolerations, *config.resource_tolerations.values())
    tolerations = [Toleration.from_manifest(one) for each in lists for one in each]
    by_name: dict[str, list[tuple[Hardware, PoolSpec]]] = {}
    for name, pool in pools.items():
        faults = ErrorList(Document(pool))
        spec = validate(PoolSpec, faults)
        if (hardware := read_hardware(name, spec, ClusterSpec(), platform, faults)) and hardware.accelerator:
            by_name.setdefault(hardware.accelerator, []).append((hardware, spec))

    def rank(name: str) -> tuple[bool, bool, bool, int]:
        ordinary = [spec for _, spec in by_name[name] if not (spec.opt_in or spec.partition)]
        model_taints = [taint for spec in ordinary for taint in spec.taints if taint.key == label_key]
        is_tolerated = any(one.tolerates(taint) for one in tolerations for taint in model_taints)
        # If a fleet wrote these values and they tolerate no model, its default model had no ordinary pool.
        is_fleet_config = any(one.key == keys.ROLE for one in tolerations) and not platform.makes_node_per_pod
        is_spot = all(spec.spot for spec in ordinary)
        card = by_name[name][0][0].card
        return not is_tolerated, bool(ordinary) == is_fleet_config, is_spot, (card and card.memory_gb) or 2**10

    chosen = min(sorted(by_name), key=rank, default=None)
    if chosen and len(by_name) > 1 and rank(chosen)[0]:
        message = (
            f"chose {chosen} as default_accelerator; the fleet also has {listed(sorted(by_name.keys() - {chosen}))}"
        )
        notes.append(
            finding(
                "import-guess",
                message,
                "Tasks that name no accelerator get this model. To use another, change flyte.default_accelerator.",
            )
        )
    return chosen


def _assumption_notes(nodes: Sequence[Node], assumed: Sequence[str], stack: Json) -> Iterator[Finding]:
    sources = {"cluster.version": "`kubectl version`", "flyte.version": "`helm list -A`"}
    for key in assumed:
        message = (
            f"{key} is taken to be {stack[key.partition('.')[0]]['version']}, because the given files do not show it"
        )
        yield finding("import-guess", message, f"Correct it to what {sources[key]} shows.")
    if any(keys.POOL in node.labels and keys.ROLE in node.labels for node in nodes):
        message = (
            "flyte-fleet seems to have created some of these pools, and Pulumi deletes a pool that it created "
            "once the pool is marked `existing`"
        )
        yield finding("import-guess", message, "Do not replace the stack that created them with this file.")


def _unlisted_pools(nodes: Sequence[Node], has_node_pools: bool) -> Iterator[Finding]:
    """Yield a note on the pools that the given files cannot show."""
    if not nodes:
        message = "only NodePools were given, so the stack lacks any pool that Karpenter does not manage"
        yield finding("import-left-out", message, "Pass the output of `kubectl get nodes -o json` with --nodes.")
    elif not all(map(is_rendered, nodes)):
        message = "a node listing does not show pools that are at zero nodes, or zones in which a pool has no node now"
        fix = "Add any such pools and zones to the stack by hand."
        if not has_node_pools and any(pool_label_of(node) in KARPENTER_POOL_LABELS for node in nodes):
            fix += " For Karpenter's pools, pass the output of `kubectl get nodepools -o yaml` with --manifests."
        yield finding("import-left-out", message, fix)


def _first_that_passes(
    stack: Json, choices: Sequence[Json], root: Path
) -> tuple[Json, list[Finding], list[Finding], Installation | None]:
    """Return the stack with the first choice of values that passes, earlier choices' errors, its own, and its plan."""
    failures: list[Finding] = []
    for choice in choices:
        candidate = stack | {"flyte": stack["flyte"] | _non_empty(choice)}
        try:
            assessment = assess(declare(Document(candidate), root))
            errors = [one for one in assessment.findings if one.severity == "error"]
            if not errors:
                return candidate, failures, [], assessment.plan.installation
        except FleetError as error:
            errors = list(error.findings)
        failures += errors
    # Every choice failed, so the values are not the cause.
    return stack | {"flyte": stack["flyte"] | _non_empty(choices[0])}, [], errors, None


def _values_left_out(stack: Json, failures: Sequence[Finding]) -> Finding:
    kept = "only your settings for placement" if "values" in stack["flyte"] else "none of your Helm values"
    message = f"the stack has {kept}" + (f", because {failures[0].message}" if failures else "")
    fix = "Before you deploy Flyte, put the rest in a flyte-binary values file, and list it in flyte.values_files."
    return finding(
        "import-values",
        message,
        f"{failures[0].fix} {fix}" if failures else fix,
        failures[0].where if failures else None,
    )
