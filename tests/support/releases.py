"""The `flyte` keys of a release that has all it needs: a database, a bucket and identities."""

from flyte_fleet.documents.document import nested
from flyte_fleet.flyte.values import merge_values
from flyte_fleet.spec.fields import Deferred

DATABASE = {1: ("configuration", "database"), 2: ("configuration", "database", "postgres")}
IDENTITY = {
    "gke": "flyte@ml.iam.gserviceaccount.com",
    "eks": "arn:aws:iam::123456789012:role/flyte",
    "aks": "12345678-0000-4000-8000-00000000000a",
}
# The provider, its config, its scheme, and the annotation of an account.
_CLOUDS = {
    "gke": ("gcs", {"project": "ml"}, "gs", "iam.gke.io/gcp-service-account"),
    "eks": ("s3", {"region": "us-east-1"}, "s3", "eks.amazonaws.com/role-arn"),
    "aks": ("azure", {"account": "acme"}, "abfs", "azure.workload.identity/client-id"),
}


def release_values(kind, major):
    provider, config, scheme, annotation = _CLOUDS[kind]
    storage = {"provider": provider, "metadataContainer": "metadata", "providerConfig": {provider: config}}
    return merge_values(
        nested((*DATABASE[major], "host"), "db.example.com"),
        nested(("configuration", "storage"), storage),
        nested(("configuration", "storage", "userDataContainer"), "metadata")
        if major == 1
        else nested(("flyte-core-components", "runs", "storagePrefix"), f"{scheme}://metadata"),
        nested(("serviceAccount", "annotations", annotation), IDENTITY[kind]),
        nested(("deployment", "podLabels", "azure.workload.identity/use"), "true") if kind == "aks" else {},
    )


def password(major, value):
    return nested((*DATABASE[major], "password"), value)


def working_flyte(kind, major):
    secrets = password(major, Deferred())
    return {"task_identity": IDENTITY[kind], "values": release_values(kind, major), "secret_values": secrets}
