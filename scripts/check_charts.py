"""`make check-charts`: render every shipped stack with real Helm and the published charts, on both Flyte majors.

Flyte must read the same config from the rendered ConfigMap as the model reads from the values, and the database,
the bucket, the identities and, on the other major, every plugin must reach the rendered objects.
"""

from __future__ import annotations

import argparse
import copy
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path

import yaml

from flyte_fleet.assessment import Assessment, assess
from flyte_fleet.commands.rehearse.toolchain.programs import ensure_programs
from flyte_fleet.documents.document import Document, Json, dig, nested
from flyte_fleet.documents.dump import dump
from flyte_fleet.documents.files import parse_map
from flyte_fleet.findings import FleetError
from flyte_fleet.findings.ids import readiness
from flyte_fleet.flyte.config import FlyteConfig, load_config, load_config_files
from flyte_fleet.flyte.decoding import fold_map
from flyte_fleet.flyte.plugins import JOB_RESOURCES
from flyte_fleet.flyte.pod import build_pod
from flyte_fleet.flyte.templates import visible_templates
from flyte_fleet.flyte.values import merge_values
from flyte_fleet.flyte.versions import FlyteVersion
from flyte_fleet.plan.planned import Plan
from flyte_fleet.spec.fields import Deferred
from flyte_fleet.spec.model import CHART_REPOSITORY
from flyte_fleet.spec.reading import declare
from flyte_fleet.spec.stack import load_stack, read_stack_source

ROOT = Path(__file__).absolute().parents[1]
VERSIONS = {1: FlyteVersion(1, 16, 8), 2: FlyteVersion(2, 0, 42)}
DATABASE = {1: ("configuration", "database"), 2: ("configuration", "database", "postgres")}
SCHEMES = {"gcs": "gs", "s3": "s3", "azure": "abfs"}
AZURE_LABEL = "azure.workload.identity/use"
PASSWORD = "stands-for-the-secret"


class Helm:
    def __init__(self, charts: str, scratch: Path) -> None:
        self._program = ensure_programs(["helm"])["helm"]
        self._charts = charts
        self._scratch = scratch

    def template(self, assessment: Assessment) -> list[Json]:
        """With the layers of values that the release gets, so that Helm does the merging."""
        plan = assessment.plan
        installation = plan.installation
        secret = nested((*DATABASE[installation.flyte_version.major], "password"), PASSWORD)
        arguments = [
            installation.release,
            self._chart(installation.flyte_version),
            "--namespace",
            installation.namespace,
        ]
        for number, layer in enumerate((plan.user_values, secret, plan.overlay)):
            path = self._scratch / f"values-{number}.yaml"
            path.write_text(dump(layer))
            arguments += ["--values", str(path)]
        return [each for each in yaml.safe_load_all(self._run("template", *arguments)) if each]

    def _chart(self, version: FlyteVersion) -> str:
        is_repository = "://" in self._charts
        archive = (self._scratch if is_repository else Path(self._charts)) / f"flyte-binary-v{version}.tgz"
        if is_repository and not archive.exists():
            source = ("--repo", self._charts, "--version", f"v{version}")
            self._run("pull", "flyte-binary", *source, "--destination", str(self._scratch))
        if not archive.exists():
            sys.exit(f"There is no {archive}. The charts are on the gh-pages branch of flyteorg/flyte.")
        return str(archive)

    def _run(self, *arguments: str) -> str:
        homes = {f"HELM_{kind}_HOME": str(self._scratch / kind) for kind in ("CACHE", "CONFIG", "DATA")}
        environment = {**os.environ, **homes, "KUBECONFIG": os.devnull}
        done = subprocess.run([self._program, *arguments], env=environment, capture_output=True, text=True, check=False)
        if done.returncode:
            hint = "\nWithout the repository, give a folder of charts: CHARTS=dir" if arguments[0] == "pull" else ""
            sys.exit(f"helm {arguments[0]} failed: {done.stderr.strip()}{hint}")
        return done.stdout


def on_other_major(stack: Path, own: Assessment) -> Assessment:
    major = 3 - own.plan.installation.flyte_version.major
    data = copy.deepcopy(read_stack_source(stack).data)
    data["flyte"] |= {
        "version": str(VERSIONS[major]),
        "values_files": [],
        "values": convert(own.plan.user_values, major),
        "secret_values": nested((*DATABASE[major], "password"), Deferred()),
        "plugins": list(JOB_RESOURCES),
    }
    return assess(declare(Document(data, stack.name), ROOT))


def convert(values: Json, major: int) -> Json:
    """The same database, bucket and server, laid out for `major`."""
    if not values:
        return {}
    storage = dict(values["configuration"]["storage"])
    bucket = storage["metadataContainer"]
    storage.pop("userDataContainer", None)
    prefix = nested(("flyte-core-components", "runs", "storagePrefix"), f"{SCHEMES[storage['provider']]}://{bucket}")
    return merge_values(
        {key: values[key] for key in ("serviceAccount", "deployment") if key in values},
        nested(DATABASE[major], dig(values, *DATABASE[3 - major])),
        nested(("configuration", "storage"), storage),
        nested(("configuration", "storage", "userDataContainer"), bucket) if major == 1 else prefix,
    )


def config_files(rendered: list[Json]) -> dict[str, Json]:
    (data,) = [each["data"] for each in rendered if "000-core.yaml" in (each.get("data") or {})]
    return {name: parse_map(text, name).data for name, text in data.items()}


def placement_faults(assessment: Assessment, read: FlyteConfig) -> Iterator[str]:
    installation = assessment.plan.installation
    modelled = load_config(installation.values, read.version, installation.release, installation.namespace)
    for field in fields(read):
        if getattr(read, field.name) != getattr(modelled, field.name):
            yield f"{field.name} is {getattr(read, field.name)}, and in the model {getattr(modelled, field.name)}"
    templates = visible_templates(read, installation.manifests)
    for row in assessment.placements:
        if row.placement.pod and build_pod(read, row.task, templates) != row.placement.pod:
            yield f"the pod of {row.title} differs"
    # With every plugin on, some jobs rightly get warnings.
    yield from (str(found) for found in assessment.findings if found.severity == "error" or found.id in readiness.IDS)


def wiring_faults(values: Json, rendered: list[Json], read: FlyteConfig) -> Iterator[str]:
    major = read.version.major
    config = merge_values(*(file for _, file in sorted(config_files(rendered).items())))
    database = dig(config, *(("database",) if major == 1 else ("runs", "database")), "postgres")
    storage = values["configuration"]["storage"]
    data_prefix = dig(config, *(("propeller", "rawoutput-prefix") if major == 1 else ("runs", "storagePrefix")))
    (server,) = [each["spec"]["template"] for each in rendered if "wait-for-db" in dump(each)]
    accounts = {each["metadata"]["name"]: each["metadata"] for each in rendered if each["kind"] == "ServiceAccount"}
    identity = values["serviceAccount"]["annotations"]
    checks = {
        "the database": dig(values, *DATABASE[major]).items() <= database.items(),
        "the database, in the wait for it": dig(values, *DATABASE[major], "host") in dump(server),
        "the password, in a Secret alone": {each["kind"] for each in rendered if PASSWORD in dump(each)} == {"Secret"},
        "the bucket": dig(config, "storage", "container") == storage["metadataContainer"],
        "the bucket for tasks' data": data_prefix.startswith(f"{SCHEMES[storage['provider']]}://"),
        "a bucket in place of each of its defaults": "my-organization" not in dump(rendered)
        and "s3://flyte-data" not in dump(rendered),
        "the server's identity": accounts[server["spec"]["serviceAccountName"]]["annotations"] == identity,
    }
    if storage["provider"] == "azure":
        checks["Azure's label on the server"] = server["metadata"]["labels"].get(AZURE_LABEL) == "true"
        checks["Azure's label on tasks"] = read.labels.get(AZURE_LABEL) == "true"
    yield from (f"the rendered chart lacks {what}" for what, holds in checks.items() if not holds)


def task_faults(plan: Plan, rendered: list[Json], read: FlyteConfig) -> Iterator[str]:
    """Yield what a task would lack: its account, the way to its bucket and the server, or its plugin."""
    flyte, is_first, files = plan.declaration.spec.flyte, read.version.major == 1, config_files(rendered)
    config = merge_values(*(file for _, file in sorted(files.items())))
    storage = plan.user_values["configuration"]["storage"]
    variables, charts = (
        fold_map(dig(each, "plugins", "k8s", "default-env-vars")) for each in (config, files["001-plugins.yaml"])
    )
    templates = [each["data"] for each in rendered if "cluster-resource-templates" in each["metadata"]["name"]]
    made = [yaml.safe_load(text) for data in templates for _, text in sorted(data.items())] or list(plan.task_accounts)
    account, rules = made[-1]["metadata"], [rule for each in rendered for rule in each.get("rules") or ()]
    granted = {(group, name) for rule in rules for group in rule["apiGroups"] for name in rule["resources"]}
    enabled = dig(config, "tasks", "task-plugins", "enabled-plugins")
    checks = {
        "the tasks' namespace": made[0]["kind"] == "Namespace" or account["namespace"] == read.task_namespace,
        "the tasks' account": account["name"] == (read.service_account or "default"),
        "the tasks' identity": list(account["annotations"].values()) == [flyte.task_identity],
        "its own variables for tasks": charts.items() <= variables.items(),
        "the storage account for tasks": variables.get("AZURE_STORAGE_ACCOUNT_NAME")
        == dig(storage, "providerConfig", "azure", "account"),
        "the second bucket": storage.get("userDataContainer") in (None, storage["metadataContainer"])
        or config["storage"].get("enable-multicontainer"),
        "the rights for jobs": {JOB_RESOURCES[plugin] for plugin in flyte.plugins} <= granted,
        "the plugins": not is_first or {"container", "connector-service", *flyte.plugins} <= set(enabled),
    }
    yield from (f"the rendered chart lacks {what}" for what, holds in checks.items() if not holds)


def check(helm: Helm, name: str, assessment: Assessment, is_own_major: bool) -> bool:
    installation, values = assessment.plan.installation, assessment.plan.user_values
    rendered = helm.template(assessment)
    read = load_config_files(config_files(rendered), installation.flyte_version, installation.namespace)
    faults = list(placement_faults(assessment, read))
    if values:
        faults += [*wiring_faults(values, rendered, read), *task_faults(assessment.plan, rendered, read)]
    layout = "no values of its own" if not values else "its own values" if is_own_major else "values converted"
    summary = f"{len(assessment.placements):3} tasks  {layout}"
    print(
        f"{'FAIL' if faults else 'ok':4} {name:14} {installation.flyte_version!s:7} {summary}", *faults, sep="\n     "
    )
    return not faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--charts", default=CHART_REPOSITORY, help="a repository, or a folder of flyte-binary-v*.tgz")
    passed = []
    with tempfile.TemporaryDirectory() as scratch:
        helm = Helm(parser.parse_args().charts, Path(scratch))
        for stack in sorted((ROOT / "stacks").glob("Pulumi.*.yaml")):
            name, own = stack.stem.removeprefix("Pulumi."), assess(load_stack(stack))
            passed += [check(helm, name, own, True), check(helm, name, on_other_major(stack, own), False)]
    print(f"{sum(passed)} of {len(passed)} renders agree with the model.")
    return 0 if passed and all(passed) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except FleetError as error:
        sys.exit(str(error))
