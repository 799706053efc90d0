# Database, bucket and the server's identity for Flyte 1.
# flyte-fleet adds the keys that place tasks, and those that follow from flyte.task_identity.
# On that identity, grant roles/iam.workloadIdentityUser to the account `default` in each project's namespaces.
configuration:
  database:
    host: 10.20.0.3
    port: 5432
    dbname: flyte
    username: flyte
    options: sslmode=require
  storage:
    provider: gcs
    metadataContainer: acme-ml-flyte-metadata
    userDataContainer: acme-ml-flyte-data
    providerConfig:
      gcs:
        project: acme-ml

# The identity of Flyte's server. It needs iam.serviceAccounts.signBlob on itself, to sign upload URLs.
serviceAccount:
  name: flyte-binary
  annotations:
    iam.gke.io/gcp-service-account: flyte-server@acme-ml.iam.gserviceaccount.com

deployment:
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {memory: 4Gi}
