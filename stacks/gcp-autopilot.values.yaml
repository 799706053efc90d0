# Database, bucket and identity for Flyte 1. flyte-fleet adds the keys that place tasks.
# The database's password is a Pulumi secret. This asks for it:
#   pulumi config set --stack gcp-autopilot --secret --path \
#     flyte-fleet:flyte.secret_values.configuration.database.password
configuration:
  database:
    host: 10.40.0.3
    port: 5432
    dbname: flyte
    username: flyte
    options: sslmode=require
  storage:
    provider: gcs
    metadataContainer: acme-research-flyte-metadata
    userDataContainer: acme-research-flyte-data
    providerConfig:
      gcs:
        project: acme-research

# The identity of Flyte's server. It needs iam.serviceAccounts.signBlob on itself, to sign upload URLs.
serviceAccount:
  name: flyte-binary
  annotations:
    iam.gke.io/gcp-service-account: flyte-server@acme-research.iam.gserviceaccount.com

deployment:
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {memory: 4Gi}

# The identity of tasks, which run as `default` in a namespace for each project and domain.
# Grant roles/iam.workloadIdentityUser to the account in each.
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
          iam.gke.io/gcp-service-account: flyte-tasks@acme-research.iam.gserviceaccount.com

# Lets Flyte's server apply the template above.
rbac:
  extraRules:
    - apiGroups: [""]
      resources: [serviceaccounts]
      verbs: [create, get, patch]
