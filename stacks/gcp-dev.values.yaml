# Database, bucket and identity for Flyte 2. flyte-fleet adds the keys that place tasks.
# The database's password is a Pulumi secret. This asks for it:
#   pulumi config set --stack gcp-dev --secret --path \
#     flyte-fleet:flyte.secret_values.configuration.database.postgres.password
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
  inline:
    executor:
      # The chart does not make this account:
      #   kubectl --namespace flyte create serviceaccount flyte-tasks
      #   kubectl --namespace flyte annotate serviceaccount flyte-tasks \
      #     iam.gke.io/gcp-service-account=flyte-tasks@acme-ml-dev.iam.gserviceaccount.com
      defaultK8sServiceAccount: flyte-tasks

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
