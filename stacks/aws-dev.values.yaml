# Database, bucket and the server's identity for Flyte 2.
# flyte-fleet adds the keys that place tasks, and those that follow from flyte.task_identity.
configuration:
  database:
    postgres:
      host: flyte-dev.c1a2b3d4e5f6.us-east-1.rds.amazonaws.com
      port: 5432
      dbname: flyte
      username: flyte
      options: sslmode=require
  storage:
    provider: s3
    metadataContainer: acme-ml-dev-flyte
    providerConfig:
      s3:
        region: us-east-1
        authType: iam

flyte-core-components:
  runs:
    # The chart's default is a bucket on S3, whatever the provider.
    storagePrefix: s3://acme-ml-dev-flyte

# The identity of Flyte's server. The role must trust flyte/flyte-binary.
serviceAccount:
  name: flyte-binary
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::444455556666:role/flyte-server

deployment:
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {memory: 4Gi}
