# Database, bucket and the server's identity for Flyte 1.
# flyte-fleet adds the keys that place tasks, and those that follow from flyte.task_identity.
configuration:
  database:
    host: flyte-train.c1a2b3d4e5f6.us-east-1.rds.amazonaws.com
    port: 5432
    dbname: flyte
    username: flyte
    options: sslmode=require
  storage:
    provider: s3
    metadataContainer: acme-ml-train-flyte-metadata
    userDataContainer: acme-ml-train-flyte-data
    providerConfig:
      s3:
        region: us-east-1
        authType: iam

# The identity of Flyte's server. The role must trust flyte/flyte-binary.
serviceAccount:
  name: flyte-binary
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/flyte-server

deployment:
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {memory: 4Gi}
