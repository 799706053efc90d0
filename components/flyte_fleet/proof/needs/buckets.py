"""Whether Flyte has buckets of the user's own, and whether tasks are told where those are."""

from __future__ import annotations

from collections.abc import Iterator

from flyte_fleet.documents.document import nested
from flyte_fleet.findings import Finding, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.flyte.chart import MULTICONTAINER, STORAGE, Chart
from flyte_fleet.flyte.decoding import flag
from flyte_fleet.flyte.task import Rejected
from flyte_fleet.flyte.tpl import is_unknown
from flyte_fleet.flyte.values import COMPONENTS, INLINE, INLINE_K8S, merge_values
from flyte_fleet.proof.needs.release import Release, with_values

SCHEMES = {"s3": "s3", "gcs": "gs", "azure": "abfs"}

_BUCKET = "my-organization-flyte-container"
_PREFIX = (COMPONENTS, "runs", "storagePrefix")
_CHARTS_PREFIX = "s3://flyte-data"
# By provider, the key under `providerConfig` that says whose the bucket is, and the chart's placeholder for it.
_OWNERS = {"gcs": ("project", "my-organization-gcp-project"), "azure": ("account", "storage-account-name")}


def has_bucket(chart: Chart) -> bool:
    """Whether the values name a bucket, and the chart writes the config for it."""
    is_named = chart.value(*STORAGE, "metadataContainer") not in (None, "", _BUCKET)
    return is_named and str(chart.storage_provider) in SCHEMES and not _has_own_storage_config(chart)


def _has_own_storage_config(chart: Chart) -> bool:
    storage = chart.setting("storage")
    return is_unknown(storage) or any(chart.setting("storage", key) for key in ("stow", "connection", "container"))


def check_placeholders(release: Release) -> Iterator[Finding]:
    chart = release.chart
    if _has_own_storage_config(chart) or is_unknown(chart.storage_provider):
        return
    clouds = release.declaration.platform.identity.storage_provider
    provider = str(chart.value(*STORAGE, "provider") or ("s3" if has_bucket(chart) else clouds))
    if provider not in SCHEMES:
        message = f"the chart has no storage provider {provider[:40]!r}, so Helm fails"
        fix = f"Write {listed(list(SCHEMES), last='or')}."
        yield finding("no-bucket", message, fix, release.where(*STORAGE, "provider"))
        return
    wanted: dict[tuple[str, ...], tuple[str, str]] = {("metadataContainer",): (_BUCKET, "BUCKET")}
    if chart.version.major == 1 and not chart.setting("propeller", "rawoutput-prefix"):
        wanted["userDataContainer",] = (_BUCKET, "BUCKET")
    if provider in _OWNERS:
        key, placeholder = _OWNERS[provider]
        wanted["providerConfig", provider, key] = (placeholder, key.upper())
    unset = [
        path for path, (placeholder, _) in wanted.items() if chart.value(*STORAGE, *path) in (None, "", placeholder)
    ]
    if unset:
        message = (
            f"Flyte has no bucket of yours: under {'.'.join(STORAGE)}, the chart's placeholder stands for "
            f"{listed(['.'.join(path) for path in unset])}"
        )
        example = merge_values({"provider": provider}, *(nested(path, wanted[path][1]) for path in unset))
        fix = with_values("Name yours in your values:", nested(STORAGE, example))
        yield finding("no-bucket", message, fix, release.where(*STORAGE, *unset[0]))
    for key in ("metadataContainer", "userDataContainer"):
        if "://" in str(chart.value(*STORAGE, key)):
            message = f"{key} is an address, and the chart takes a bucket's bare name"
            yield finding("no-bucket", message, "Remove the scheme, such as s3://", release.where(*STORAGE, key))


def check_data_bucket(release: Release) -> Iterator[Finding]:
    """Yield a warning where tasks' data is in a bucket that Flyte's own programs cannot open."""
    chart = release.chart
    bucket = chart.value(*STORAGE, "metadataContainer")
    if chart.version.major == 1:
        data = chart.value(*STORAGE, "userDataContainer")
        if data not in (None, "", bucket, _BUCKET) and not (is_unknown(data) or _opens_any_bucket(chart)):
            message = "Flyte has two buckets and may open only the first, so a ContainerTask with a file fails"
            fix = with_values("Add this to your values:", nested(MULTICONTAINER, True))
            yield finding("second-bucket-closed", message, fix, release.where(*STORAGE, "userDataContainer"))
        return
    prefix = chart.setting(*_PREFIX[1:])
    if is_unknown(prefix) or is_unknown(chart.value(*_PREFIX)):
        return
    scheme, _, rest = str(prefix or _CHARTS_PREFIX).partition("://")
    own_scheme, named = SCHEMES[chart.storage_provider], rest.partition("/")[0].partition("@")[0]
    is_same_store = scheme in (own_scheme, f"{own_scheme}s")
    may_open = named == bucket or (bool(prefix) and (is_unknown(bucket) or _opens_any_bucket(chart)))
    if not (is_same_store and may_open):
        said = "not in Flyte's bucket" if prefix else f"the chart's placeholder, {_CHARTS_PREFIX}"
        message = f"storagePrefix is {said}, so the server cannot store a run's inputs"
        example = nested(_PREFIX, f"{own_scheme}://{'BUCKET' if is_unknown(bucket) else bucket}")
        where = release.where(*(_PREFIX if prefix else (*STORAGE, "metadataContainer")))
        yield finding("wrong-storage-prefix", message, with_values("Write this in your values:", example), where)


def _opens_any_bucket(chart: Chart) -> bool:
    written = chart.setting(*MULTICONTAINER[len(INLINE) :])
    try:
        return is_unknown(written) or bool(flag(written, ()))
    except Rejected:
        return False


def check_variables(release: Release) -> Iterator[Finding]:
    """Yield a warning if tasks lack a variable that tells them where the bucket is."""
    chart, path = release.chart, (*INLINE_K8S, "default-env-vars")
    if lacking := [name for name in chart.storage_variables if not release.task_may_have_variable(name)]:
        message = f"tasks lack the variable {listed(lacking)}, without which neither SDK opens the bucket"
        given = chart.task_map(path[-1])
        wanted = chart.storage_variables | chart.server_variables
        entries = [{name: value} for name, value in wanted.items() if name not in given]
        advice = "Add these entries, and write yours as such a list too:" if given else "Add this to your values:"
        where = release.where(*(path if given else (*STORAGE, "provider")))
        yield finding("task-variable-missing", message, with_values(advice, nested(path, entries)), where)
