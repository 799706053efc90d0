"""Checks that the values name the user's own buckets, in a way that Flyte can open them."""

from __future__ import annotations

from collections.abc import Iterator

from flyte_fleet.documents.document import nested
from flyte_fleet.findings import Finding, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.flyte.chart import MULTICONTAINER, STORAGE, Chart
from flyte_fleet.flyte.decoding import flag
from flyte_fleet.flyte.task import Rejected
from flyte_fleet.flyte.tpl import is_unknown
from flyte_fleet.flyte.values import COMPONENTS, INLINE, merge_values
from flyte_fleet.proof.needs.providers import PROVIDERS, StorageProvider
from flyte_fleet.proof.needs.release import Release, with_values

BUCKET_KEYS = ("metadataContainer", "userDataContainer")
STORAGE_PREFIX = (COMPONENTS, "runs", "storagePrefix")

_DEFAULT_BUCKET = "my-organization-flyte-container"
_DEFAULT_PREFIX = "s3://flyte-data"


def has_bucket(chart: Chart) -> bool:
    """Return whether the values name a bucket other than the chart's placeholder."""
    return chart.value(*STORAGE, "metadataContainer") not in (None, "", _DEFAULT_BUCKET)


def intended_provider(release: Release) -> StorageProvider | None:
    """Return the storage provider that the user means, or None if the chart's storage values do not decide it.

    Until the values name a provider that the chart has, this is the cluster's own. So one run reports all that is
    missing, and fixing one warning does not uncover another.
    """
    chart = release.chart
    has_inline_config = any(chart.setting("storage", key) for key in ("stow", "connection", "container"))
    if has_inline_config or is_unknown(chart.setting("storage")) or is_unknown(chart.storage_provider):
        return None
    named = chart.storage_provider if has_bucket(chart) else chart.value(*STORAGE, "provider")
    return PROVIDERS.get(str(named), PROVIDERS[release.cloud_identity.storage_provider])


def check_bucket_names(release: Release, provider: StorageProvider) -> Iterator[Finding]:
    """Yield a warning for an unknown provider, for a bucket that is not set, and for one written as a URL."""
    chart = release.chart
    if (named := str(chart.storage_provider)) not in PROVIDERS:
        message = f"the chart has no storage provider {named[:40]!r}, so Helm will fail"
        fix = f"Write {provider.name}. The chart's providers are {listed(list(PROVIDERS))}."
        yield finding("no-bucket", message, fix, release.where(*STORAGE, "provider"))
    # Each required key, with the chart's placeholder and the one that the fix shows.
    required: dict[tuple[str, ...], tuple[str, str]] = {(*STORAGE, "metadataContainer"): (_DEFAULT_BUCKET, "BUCKET")}
    if chart.version.major == 1 and not chart.setting("propeller", "rawoutput-prefix"):
        required[*STORAGE, "userDataContainer"] = (_DEFAULT_BUCKET, "BUCKET")
    required |= {(*provider.path, key): (default, key.upper()) for key, default in provider.placeholders.items()}
    if unset := [path for path, (default, _) in required.items() if chart.value(*path) in (None, "", default)]:
        keys = listed([".".join(path[len(STORAGE) :]) for path in unset])
        message = f"Flyte has no bucket: under {'.'.join(STORAGE)}, the values do not set {keys}"
        example = merge_values(
            nested((*STORAGE, "provider"), provider.name), *(nested(path, required[path][1]) for path in unset)
        )
        fix = with_values("Add this to your values, with your own names:", example)
        yield finding("no-bucket", message, fix, release.where(*unset[0]))
    for key in BUCKET_KEYS:
        if "://" in str(chart.value(*STORAGE, key)):
            message = f"{key} is a URL, and the chart takes only the bucket's name"
            yield finding("no-bucket", message, "Remove the scheme, such as s3://", release.where(*STORAGE, key))


def check_region(release: Release, provider: StorageProvider) -> Iterator[Finding]:
    """Yield a warning if the bucket's region is left at the chart's default, and the cluster is somewhere else."""
    default, location = provider.defaults.get("region"), release.declaration.spec.cluster.location
    is_set = any(release.chart.value(*provider.path, key) for key in ("region", "endpoint"))
    is_same_cloud = provider.name == release.cloud_identity.storage_provider
    if default and not is_set and is_same_cloud and isinstance(location, str) and location != default:
        message = f"the bucket's region is not set, so Flyte looks for it in {default}. The cluster is in {location}"
        fix = with_values("Add the bucket's region to your values:", nested((*provider.path, "region"), location))
        yield finding("bucket-region-unset", message, fix, release.where(*provider.path, "region"))


def check_data_bucket(release: Release, provider: StorageProvider) -> Iterator[Finding]:
    """Yield a warning if the tasks' data is in a bucket that Flyte itself cannot open."""
    chart = release.chart
    bucket = chart.value(*STORAGE, "metadataContainer")
    if chart.version.major == 1:
        data = chart.value(*STORAGE, "userDataContainer")
        is_second = has_bucket(chart) and data not in (None, "", bucket, _DEFAULT_BUCKET)
        if is_second and not (is_unknown(data) or _opens_any_bucket(chart)):
            message = (
                "userDataContainer is a second bucket, and Flyte may open only metadataContainer, "
                "so a ContainerTask that reads or writes a file fails"
            )
            fix = with_values("Add this to your values:", nested(MULTICONTAINER, True))
            yield finding("second-bucket-closed", message, fix, release.where(*STORAGE, "userDataContainer"))
        return
    prefix = chart.setting(*STORAGE_PREFIX[1:])
    if is_unknown(prefix) or is_unknown(chart.value(*STORAGE_PREFIX)):
        return
    scheme, _, rest = str(prefix or _DEFAULT_PREFIX).partition("://")
    is_same_store = scheme in (provider.scheme, f"{provider.scheme}s")
    is_name_known = has_bucket(chart) and not is_unknown(bucket)
    is_same_bucket = rest.partition("/")[0].partition("@")[0] == bucket
    may_open = is_same_bucket or (bool(prefix) and (not is_name_known or _opens_any_bucket(chart)))
    if not (is_same_store and may_open):
        state = "not in Flyte's bucket" if prefix else f"still the chart's placeholder, {_DEFAULT_PREFIX}"
        message = f"storagePrefix is {state}, so the server cannot store a run's inputs"
        example = nested(STORAGE_PREFIX, f"{provider.scheme}://{bucket if is_name_known else 'BUCKET'}")
        where = release.where(*(STORAGE_PREFIX if prefix else (*STORAGE, "metadataContainer")))
        yield finding("wrong-storage-prefix", message, with_values("Write this in your values:", example), where)


def _opens_any_bucket(chart: Chart) -> bool:
    written = chart.setting(*MULTICONTAINER[len(INLINE) :])
    try:
        return is_unknown(written) or bool(flag(written, ()))
    except Rejected:
        return False
