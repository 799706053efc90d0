"""What the flyte-binary chart derives from its values: names, accounts, buckets and environment variables."""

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
    """A release of the chart. Values that Helm or Flyte would reject count as unset, and are reported elsewhere."""

    # Every secret in these values is masked.
    values: Json
    version: FlyteVersion
    release: str
    namespace: str

    def value(self, *path: str) -> Any:
        """Return the value at `path`, or MASK if it or one of its parents is a secret."""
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
        return database_key(self.version)

    @property
    def storage_provider(self) -> Any:
        return self.value(*STORAGE, "provider") or "s3"

    @property
    def has_two_buckets(self) -> bool:
        """Return whether Flyte 1 may keep task data and metadata in different buckets."""
        metadata, data = (self.value(*STORAGE, key) for key in ("metadataContainer", "userDataContainer"))
        return self.version.major == 1 and bool(metadata and data) and (metadata != data or is_unknown(data))

    @property
    def full_name(self) -> str:
        """Return the chart's `fullname`, which starts the name of each object in the release."""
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
        """Return the path of the option that sets the default service account of tasks."""
        is_flyte_1 = self.version.major == 1
        return ("flyteadmin", "k8sServiceAccount") if is_flyte_1 else ("executor", "defaultK8sServiceAccount")

    @property
    def server_variables(self) -> dict[str, str]:
        """Return the variables by which a Flyte 2 task finds the server.

        The chart sets them, but any `default-env-vars` in the values replaces the chart's.
        """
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
        """Return the variables that both SDKs need to open the bucket, besides credentials."""
        account = self.value(*AZURE_ACCOUNT)
        if self.storage_provider != "azure" or not account:
            return {}
        by_helm = f"{{{{ .Values.{'.'.join(AZURE_ACCOUNT)} }}}}"
        return {"AZURE_STORAGE_ACCOUNT_NAME": by_helm if is_unknown(account) else str(account)}

    @cached_property
    def resource_templates(self) -> dict[str, Json | None]:
        """Return the objects that Flyte 1 creates in each task namespace, by file name. An unreadable one is None."""
        templates = self.value(*RESOURCE_TEMPLATES)
        named = templates.items() if isinstance(templates, dict) else ()
        return {name: _read_template(text) for name, text in named if name.endswith(".yaml") and text}


def database_key(version: FlyteVersion) -> tuple[str, ...]:
    """Return the path of the values that describe the database."""
    return ("configuration", "database") if version.major == 1 else ("configuration", "database", "postgres")


def _read_template(text: Any) -> Json | None:
    if not isinstance(text, str) or is_unknown(text):
        return None
    try:
        # Flyte fills in its placeholders before it parses the text, so they need no quotes.
        manifest: Json = parse_map(_PLACEHOLDER.sub(r"(\1)", text), "").data
    except FleetError:
        return None
    return manifest
