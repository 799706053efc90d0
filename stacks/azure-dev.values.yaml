# Database, bucket and identity for Flyte 2. flyte-fleet adds the keys that place tasks.
# The database's password is a Pulumi secret. This asks for it:
#   pulumi config set --stack azure-dev --secret --path \
#     flyte-fleet:flyte.secret_values.configuration.database.postgres.password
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
  inline:
    executor:
      # The chart does not make this account:
      #   kubectl --namespace flyte create serviceaccount flyte-tasks
      #   kubectl --namespace flyte annotate serviceaccount flyte-tasks \
      #     azure.workload.identity/client-id=dddddddd-0000-4000-8000-000000000002
      defaultK8sServiceAccount: flyte-tasks
    plugins:
      k8s:
        # Azure gives its identity only to pods with this label.
        default-labels:
          - azure.workload.identity/use: "true"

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
