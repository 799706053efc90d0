# Database, bucket and the server's identity for Flyte 2.
# flyte-fleet adds the keys that place tasks, and those that follow from flyte.task_identity.
configuration:
  database:
    postgres:
      host: 10.30.0.3
      port: 5432
      dbname: flyte
      username: flyte
      options: sslmode=require
  storage:
    provider: gcs
    metadataContainer: acme-ml-dev-flyte
    providerConfig:
      gcs:
        project: acme-ml-dev

flyte-core-components:
  runs:
    # The chart's default is a bucket on S3, whatever the provider.
    storagePrefix: gs://acme-ml-dev-flyte

# The identity of Flyte's server. It needs iam.serviceAccounts.signBlob on itself, to sign upload URLs.
serviceAccount:
  name: flyte-binary
  annotations:
    iam.gke.io/gcp-service-account: flyte-server@acme-ml-dev.iam.gserviceaccount.com

deployment:
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {memory: 4Gi}
