"""How the live nodes of EKS look, whether a managed node group, eksctl or Karpenter created them."""

from __future__ import annotations

from flyte_fleet.clouds.aws import eks
from flyte_fleet.clouds.conventions import Exclusion, NodeConventions
from flyte_fleet.clouds.platform import Kind


class EksNodes(NodeConventions):
    kind: Kind = "eks"
    provider_scheme = "aws"
    label_domains = ("eks.amazonaws.com", "alpha.eksctl.io", "karpenter.k8s.aws")
    region_in_zone = r"([a-z]+(?:-[a-z]+)+-[0-9]+).*"
    pool_labels = (eks.Eks.pool_label, "alpha.eksctl.io/nodegroup-name")
    # eksctl sets node-lifecycle on the node groups that EKS does not manage.
    spot_labels = ((eks.CAPACITY_LABEL, "spot"), ("node-lifecycle", "spot"))
    on_demand_labels = ((eks.CAPACITY_LABEL, "on_demand"), ("node-lifecycle", "on-demand"))
    taints = {
        "aws-node-termination-handler/": Exclusion.TERMINATING,
        # Fargate's nodes have this taint.
        "eks.amazonaws.com/compute-type": Exclusion.VIRTUAL,
    }
    addon_domains = ("k8s.aws", "aws.com", "vpc.amazonaws.com", "eksctl.io")
    addon_labels = ("aws-node-termination-handler/managed",)
    per_node_labels = ("alpha.eksctl.io/instance-id",)
    karpenter_domain = "karpenter.k8s.aws"
    product_labels = ("karpenter.k8s.aws/instance-gpu-name",)
    gpu_count_labels = ("karpenter.k8s.aws/instance-gpu-count",)
