# Database, bucket and identity for Flyte 1. flyte-fleet adds the keys that place tasks.
# The database's password is a Pulumi secret. This asks for it:
#   pulumi config set --stack azure-prod --secret --path \
#     flyte-fleet:flyte.secret_values.configuration.database.password
configuration:
  database:
    host: acme-flyte-prod.postgres.database.azure.com
    port: 5432
    dbname: flyte
    username: flyte
    options: sslmode=require
  storage:
    provider: azure
    metadataContainer: flyte-metadata
    userDataContainer: flyte-data
    providerConfig:
      azure:
        account: acmemlprod
  inline:
    plugins:
      k8s:
        # Azure gives its identity only to pods with this label.
        default-labels:
          - azure.workload.identity/use: "true"

# The identity of Flyte's server. It needs a federated credential for flyte/flyte-binary.
serviceAccount:
  name: flyte-binary
  annotations:
    azure.workload.identity/client-id: aaaaaaaa-0000-4000-8000-000000000001

deployment:
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {memory: 4Gi}
  podLabels:
    azure.workload.identity/use: "true"

# The identity of tasks, which run as `default` in a namespace for each project and domain.
# Each needs a federated credential, and an identity holds 20.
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
          azure.workload.identity/client-id: aaaaaaaa-0000-4000-8000-000000000002

# Lets Flyte's server apply the template above.
rbac:
  extraRules:
    - apiGroups: [""]
      resources: [serviceaccounts]
      verbs: [create, get, patch]
