"""The real Cluster Autoscaler, as a foundation installs it, and a fleet's Auto Scaling groups on moto."""

import json
import socket
from contextlib import ExitStack, contextmanager, suppress
from urllib.request import urlopen

import boto3

from flyte_fleet.commands.rehearse.api import Refused
from flyte_fleet.commands.rehearse.servers import LOOPBACK, Servers, free_ports
from flyte_fleet.keys import POOL
from tests.check_clouds.programs import moto_server
from tests.e2e.programs import from_path
from tests.foundation.support import foundation_stack
from tests.support.fake_cloud import EKS_POOL, SCALING_GROUP_TAG
from tests.support.mocked import run_mocked

REGION = "us-east-1"
# The name of the cluster in `foundation_stack`.
CLUSTER = "ml"

_NAME = "cluster-autoscaler"
_LEASE = f"/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/{_NAME}"
_SERVICES = ("ec2", "eks", "autoscaling")
_KEYS = {"aws_access_key_id": "testing", "aws_secret_access_key": "testing"}
_TAGS_OF_EKS = {
    "k8s.io/cluster-autoscaler/enabled": "true",
    f"k8s.io/cluster-autoscaler/{CLUSTER}": "owned",
    f"kubernetes.io/cluster/{CLUSTER}": "owned",
}
# The autoscaler waits until the oldest pending pod with a GPU is 30 seconds old. This one stays, and is no task.
_OTHER_POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {},
    "spec": {"containers": [{"name": "other", "image": "other", "resources": {"limits": {"nvidia.com/gpu": 1}}}]},
}


def emitted_groups(stack):
    """Return each pool's node group as Pulumi would create it, and the tags for its Auto Scaling group."""
    mocked = run_mocked(stack)
    tags = [resource.inputs for resource in mocked.of_type(SCALING_GROUP_TAG)]
    return {
        group["labels"][POOL]: (
            group,
            {
                each["tag"]["key"]: each["tag"]["value"]
                for each in tags
                if each["autoscalingGroupName"].startswith(f"eks-{group['nodeGroupName']}-")
            },
        )
        for group in (resource.inputs for resource in mocked.of_type(EKS_POOL))
    }


class ScalingGroups:
    """An account on a moto server. Each Auto Scaling group has the name of its pool."""

    def __init__(self, cleanup):
        servers, (port,) = Servers(cleanup), free_ports(1)
        servers.start(moto_server(), {"host": LOOPBACK, "port": port}, {"MOTO_EC2_LOAD_DEFAULT_AMIS": "false"})

        def is_listening():
            with suppress(OSError), socket.create_connection((LOOPBACK, port)):
                return True

        servers.wait_for("moto", is_listening)
        self.url = f"http://{LOOPBACK}:{port}"
        self._ec2, self._eks, self._scaling = (
            boto3.client(name, REGION, endpoint_url=self.url, **_KEYS) for name in _SERVICES
        )
        image = self._ec2.register_image(Name="node")["ImageId"]
        self._ec2.create_launch_template(LaunchTemplateName="node", LaunchTemplateData={"ImageId": image})
        self._eks.create_cluster(name=CLUSTER, roleArn="arn:aws:iam::123456789012:role/eks", resourcesVpcConfig={})

    def replace(self, groups, without=(), full=(), with_node_groups=False):
        """Make these groups at zero nodes, less the tags in `without`. The groups in `full` cannot grow.

        With `with_node_groups`, the autoscaler can also ask EKS about each group.
        """
        for name in self.sizes():
            self._scaling.delete_auto_scaling_group(AutoScalingGroupName=name, ForceDelete=True)
        for name in self._eks.list_nodegroups(clusterName=CLUSTER)["nodegroups"]:
            self._eks.delete_nodegroup(clusterName=CLUSTER, nodegroupName=name)
        for pool, (group, tags) in groups.items():
            tags = _TAGS_OF_EKS | tags | (self._add_node_group(group) if with_node_groups else {})
            template = {
                "LaunchTemplateSpecification": {"LaunchTemplateName": "node", "Version": "1"},
                "Overrides": [{"InstanceType": name} for name in group["instanceTypes"]],
            }
            self._scaling.create_auto_scaling_group(
                AutoScalingGroupName=pool,
                MixedInstancesPolicy={"LaunchTemplate": template},
                AvailabilityZones=[f"{REGION}a"],
                MinSize=0,
                DesiredCapacity=0,
                MaxSize=0 if pool in full else int(group["scalingConfig"]["maxSize"]),
                Tags=[
                    {"Key": key, "Value": value, "PropagateAtLaunch": False}
                    for key, value in tags.items()
                    if key not in without
                ],
            )

    def sizes(self):
        groups = self._scaling.describe_auto_scaling_groups()["AutoScalingGroups"]
        return {group["AutoScalingGroupName"]: group["DesiredCapacity"] for group in groups}

    def _add_node_group(self, group):
        """Create the node group, and return the tags by which EKS ties an Auto Scaling group to it."""
        self._eks.create_nodegroup(
            clusterName=CLUSTER,
            nodegroupName=group["nodeGroupName"],
            nodeRole=group["nodeRoleArn"],
            subnets=group["subnetIds"],
            **{key: group[key] for key in ("instanceTypes", "amiType", "capacityType", "labels", "taints")},
        )
        return {"eks:cluster-name": CLUSTER, "eks:nodegroup-name": group["nodeGroupName"]}


class ClusterAutoscaler:
    """It starts anew for each question, since it counts on the nodes that it has asked for, and caches the groups."""

    def __init__(self, cluster, cleanup):
        self._cluster = cluster
        self.other_pod = cluster.submit(_OTHER_POD, "default")
        self.groups = ScalingGroups(cleanup)
        installed = [
            resource.inputs
            for resource in run_mocked(foundation_stack("eks")).resources
            if resource.type.startswith("kubernetes:") and resource.inputs.get("metadata", {}).get("name") == _NAME
        ]
        (deployment,) = (manifest for manifest in installed if manifest["kind"] == "Deployment")
        for manifest in installed:
            if manifest is not deployment:
                cluster.apply(manifest)
        (container,) = deployment["spec"]["template"]["spec"]["containers"]
        self._flags = dict(flag.removeprefix("--").split("=", 1) for flag in container["command"][1:])
        self._environment = {each["name"]: each["value"] for each in container["env"]}
        self._environment |= {name.upper(): value for name, value in _KEYS.items()}
        self._environment["AWS_EC2_METADATA_DISABLED"] = "true"
        # It ignores AWS_ENDPOINT_URL.
        endpoint = f"URL={self.groups.url}\nRegion={REGION}\nSigningRegion={REGION}\n"
        self._cloud_config = "".join(f'[ServiceOverride "{name}"]\nService={name}\n{endpoint}' for name in _SERVICES)
        self._kubeconfig = json.loads(cluster.kubeconfig.read_text())
        self._kubeconfig["users"][0]["user"]["token"] = cluster.token_of("kube-system", _NAME)

    def scale_up(self, *pods):
        """Return the desired capacity of each group that the autoscaler grows for these pods."""
        paths = [self._cluster.submit(pod) for pod in pods]
        for path in paths:
            self._cluster.wait_until_unschedulable(path)

        def has_decided():
            events = self._cluster.events_of(paths[0])
            refusal = events.get((_NAME, "NotTriggerScaleUp"), "")
            # While the pods are too new, it gives no reason.
            return (_NAME, "TriggeredScaleUp") in events or refusal.partition(":")[2].strip() or None

        with self._running() as (servers, _):
            servers.wait_for("the autoscaler's decision", has_decided)
        self._cluster.delete_tasks()
        return {pool: size for pool, size in self.groups.sizes().items() if size}

    def template_nodes(self):
        """Return the Node that the autoscaler expects of each group."""

        def snapshot():
            with suppress(OSError), urlopen(f"http://{address}/snapshotz", timeout=60) as answer:
                return json.load(answer)

        with self._running({"debugging-snapshot-enabled": "true"}) as (servers, address):
            templates = servers.wait_for("the autoscaler's snapshot", snapshot)["TemplateNodes"]
        return {pool: template["Node"] for pool, template in templates.items()}

    @contextmanager
    def _running(self, flags=None):
        with ExitStack() as cleanup:
            servers, address = Servers(cleanup), f"{LOOPBACK}:{free_ports(1)[0]}"
            (kubeconfig := servers.folder / "kubeconfig").write_text(json.dumps(self._kubeconfig))
            own = {"kubeconfig": kubeconfig, "address": address, "scan-interval": "1s"}
            (cloud_config := servers.folder / "cloud.conf").write_text(self._cloud_config)
            # Its listing of instance types would not go to moto.
            own |= {"cloud-config": cloud_config, "aws-use-static-instance-list": "true"}
            servers.start(from_path(_NAME), self._flags | own | (flags or {}), self._environment)
            try:
                yield servers, address
            except Exception as error:
                error.add_note((servers.folder / f"{from_path(_NAME).name}.log").read_text()[-5000:])
                raise
        with suppress(Refused):
            self._cluster.call("DELETE", _LEASE)
