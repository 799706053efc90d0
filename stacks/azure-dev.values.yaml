# Database, bucket and the server's identity for Flyte 2.
# flyte-fleet adds the keys that place tasks, and those that follow from flyte.task_identity.
configuration:
  database:
    postgres:
      host: acme-flyte-dev.postgres.database.azure.com
      port: 5432
      dbname: flyte
      username: flyte
      options: sslmode=require
  storage:
    provider: azure
    metadataContainer: flyte
    providerConfig:
      azure:
        account: acmemldev

flyte-core-components:
  runs:
    # The chart's default is a bucket on S3, whatever the provider.
    storagePrefix: abfs://flyte

# The identity of Flyte's server. It needs a federated credential for flyte/flyte-binary.
serviceAccount:
  name: flyte-binary
  annotations:
    azure.workload.identity/client-id: dddddddd-0000-4000-8000-000000000001

deployment:
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {memory: 4Gi}
  podLabels:
    azure.workload.identity/use: "true"
