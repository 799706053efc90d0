# yaml-language-server: $schema=../components/flyte_fleet/stack.schema.json
# EKS, Flyte 1. The cluster runs Karpenter, and keeps a node group of its own for Karpenter and Flyte's server.
config:
  aws:region: us-east-1
  flyte-fleet:deploy: all
  flyte-fleet:cluster:
    kind: eks
    name: ml-train
    location: us-east-1
    version: "1.36"
    subnets: [subnet-0a1b2c3d4e5f60001, subnet-0a1b2c3d4e5f60002]
    node_identity: arn:aws:iam::111122223333:role/ml-train-nodes
    karpenter: self-managed
  flyte-fleet:pools:
    # Karpenter starts the cheapest of these sizes that holds the waiting tasks.
    cpu: {provisioner: karpenter, machine: [m6i.2xlarge, m6i.4xlarge, m6i.8xlarge], max: 20}
    cpu-spot: {provisioner: karpenter, machine: [m6i.4xlarge, m6a.4xlarge, m6i.8xlarge], max: 40, spot: true}
    l4: {provisioner: karpenter, machine: g6.2xlarge, max: 8, fast_pull: true}
    l4-x4: {provisioner: karpenter, machine: g6.12xlarge, max: 2}
    # For training across nodes. A task gets EFA by naming this pool.
    h100:
      provisioner: karpenter
      machine: p5.48xlarge
      max: 4
      zones: [us-east-1a]
      fabric: true
      local_ssd: true
      opt_in: true
      protect: true
  flyte-fleet:flyte:
    version: 1.16.8
    default_accelerator: L4
    fail_fast: true
    # The role must trust the account `default` in each project's namespaces.
    task_identity: arn:aws:iam::111122223333:role/flyte-tasks
    values_files: [stacks/aws-karpenter.values.yaml]
    # This asks for the password, and stores it here, encrypted:
    #   pulumi config set --secret --path flyte-fleet:flyte.secret_values.configuration.database.password
    secret_values: {configuration: {database: {password: ""}}}
  flyte-fleet:workloads:
    etl: {cpu: 4, memory: 8Gi, interruptible: true, expect: [cpu-spot, cpu]}
    embed: {gpus: 1, cpu: 4, memory: 16Gi, expect: [l4]}
    finetune: {gpus: 4, accelerator: L4, cpu: 32, memory: 120Gi, expect: [l4-x4]}
    pretrain: {gpus: 8, cpu: 160, memory: 1500Gi, pod_template_name: h100, replicas: 4, expect: [h100]}
