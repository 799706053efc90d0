"""What the flyte-binary chart makes of its values, besides placement: names, accounts, buckets and tasks' variables."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from flyte_fleet.documents.document import Json, dig
from flyte_fleet.documents.files import parse_map
from flyte_fleet.documents.secrets import MASK
from flyte_fleet.findings import FleetError
from flyte_fleet.flyte.config import chart_files
from flyte_fleet.flyte.decoding import fold_map
from flyte_fleet.flyte.options import K8S, options_read_whole
from flyte_fleet.flyte.settings import read_settings
from flyte_fleet.flyte.task import Rejected
from flyte_fleet.flyte.tpl import is_unknown
from flyte_fleet.flyte.values import INLINE
from flyte_fleet.flyte.versions import FlyteVersion

STORAGE = ("configuration", "storage")
AZURE_ACCOUNT = (*STORAGE, "providerConfig", "azure", "account")
MULTICONTAINER = (*INLINE, "storage", "enable-multicontainer")
RESOURCE_TEMPLATES = ("clusterResourceTemplates", "inline")
EXTRA_RULES = ("rbac", "extraRules")

_NAME = "flyte-binary"
_LONGEST_NAME = 63
_HTTP_PORT = 8090
_PLACEHOLDER = re.compile(r"\{\{ *(\w+) *\}\}")


@dataclass(frozen=True)
class Chart:
    """A release of the chart. Values that Helm or Flyte would refuse count as unset: the proof reports those."""

    # With every secret masked.
    values: Json
    version: FlyteVersion
    release: str
    namespace: str

    def value(self, *path: str) -> Any:
        """Return the value at `path`, or MASK if a secret stands at it or above it."""
        is_hidden = any(dig(self.values, *path[:depth]) == MASK for depth in range(1, len(path)))
        return MASK if is_hidden else dig(self.values, *path)

    def setting(self, *path: str) -> Any:
        """Return an option of Flyte's config as the server reads it from the inline values."""
        return dig(self._settings, *map(str.lower, path))

    @cached_property
    def _settings(self) -> Json:
        try:
            files = chart_files(self.values, self.version, self.release, self.namespace)
        except Rejected:
            return {}
        return read_settings(files, self.version, options_read_whole(self.version))

    def task_map(self, option: str) -> Json:
        """Return an option under `plugins.k8s` that is a map, such as `default-env-vars`."""
        try:
            return fold_map(self.setting(*K8S, option))
        except Rejected:
            return {}

    @property
    def database_key(self) -> tuple[str, ...]:
        return ("configuration", "database") if self.version.major == 1 else ("configuration", "database", "postgres")

    @property
    def storage_provider(self) -> Any:
        return self.value(*STORAGE, "provider") or "s3"

    @property
    def has_two_buckets(self) -> bool:
        """Whether Flyte 1 may keep tasks' data in another bucket than its metadata."""
        metadata, data = (self.value(*STORAGE, key) for key in ("metadataContainer", "userDataContainer"))
        return self.version.major == 1 and bool(metadata and data) and (metadata != data or is_unknown(data))

    @property
    def full_name(self) -> str:
        """The stem of the names of the release's objects."""
        override, name = self.value("fullnameOverride"), str(self.value("nameOverride") or _NAME)
        full = override or (self.release if name in self.release else f"{self.release}-{name}")
        return str(full)[:_LONGEST_NAME].removesuffix("-")

    @property
    def makes_server_account(self) -> bool:
        return self.value("serviceAccount", "create") is not False

    @property
    def server_account(self) -> str:
        return str(self.value("serviceAccount", "name") or (self.full_name if self.makes_server_account else "default"))

    @property
    def task_account_key(self) -> tuple[str, ...]:
        """The option that names the service account of tasks that name none."""
        is_first = self.version.major == 1
        return ("flyteadmin", "k8sServiceAccount") if is_first else ("executor", "defaultK8sServiceAccount")

    @property
    def server_variables(self) -> dict[str, str]:
        """The variables with which a Flyte 2 task finds the server. Any `default-env-vars` replaces the chart's."""
        if self.version.major == 1:
            return {}
        name, port = self.full_name, self.value("service", "ports", "http") or _HTTP_PORT
        address = f"{name}-http.{self.namespace}:{int(port) if isinstance(port, float) else port}"
        if is_unknown(address):
            helper = '{{{{ include "flyte-binary.service.http.{}" . }}}}'.format
            address = f"{helper('name')}.{self.namespace}:{helper('port')}"
        return {"_U_EP_OVERRIDE": address, "_U_INSECURE": "true", "_U_USE_ACTIONS": "1"}

    @property
    def storage_variables(self) -> dict[str, str]:
        """The variables without which neither SDK can open the bucket, whatever its identity."""
        account = self.value(*AZURE_ACCOUNT)
        if self.storage_provider != "azure" or not account:
            return {}
        by_helm = f"{{{{ .Values.{'.'.join(AZURE_ACCOUNT)} }}}}"
        return {"AZURE_STORAGE_ACCOUNT_NAME": by_helm if is_unknown(account) else str(account)}

    @cached_property
    def resource_templates(self) -> dict[str, Json | None]:
        """By file name, each object that Flyte 1 makes in a task namespace. None where the text cannot be read."""
        templates = self.value(*RESOURCE_TEMPLATES)
        named = templates.items() if isinstance(templates, dict) else ()
        return {name: _read_template(text) for name, text in named if name.endswith(".yaml") and text}


def _read_template(text: Any) -> Json | None:
    if not isinstance(text, str) or is_unknown(text):
        return None
    try:
        # Flyte fills in its placeholders before it parses the text, so they need no quotes.
        manifest: Json = parse_map(_PLACEHOLDER.sub(r"(\1)", text), "").data
    except FleetError:
        return None
    return manifest
