# Database, bucket and identity for Flyte 1. flyte-fleet adds the keys that place tasks.
# The database's password is a Pulumi secret. This asks for it:
#   pulumi config set --stack aws-prod --secret --path \
#     flyte-fleet:flyte.secret_values.configuration.database.password
configuration:
  database:
    host: flyte-prod.c1a2b3d4e5f6.us-east-1.rds.amazonaws.com
    port: 5432
    dbname: flyte
    username: flyte
    options: sslmode=require
  storage:
    provider: s3
    metadataContainer: acme-ml-prod-flyte-metadata
    userDataContainer: acme-ml-prod-flyte-data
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

# The identity of tasks, which run as `default` in a namespace for each project and domain.
# The role must trust the account in each.
clusterResourceTemplates:
  inline:
    001_namespace.yaml: |
      apiVersion: v1
      kind: Namespace
      metadata:
        name: '{{ namespace }}'
    002_serviceaccount.yaml: |
      apiVersion: v1
      kind: ServiceAccount
      metadata:
        name: default
        namespace: '{{ namespace }}'
        annotations:
          eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/flyte-tasks

# Lets Flyte's server apply the template above.
rbac:
  extraRules:
    - apiGroups: [""]
      resources: [serviceaccounts]
      verbs: [create, get, patch]
