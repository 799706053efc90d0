"""AWS's device plugin for EFA, which no EKS image has. Source: its chart, in github.com/aws/eks-charts."""

from __future__ import annotations

from flyte_fleet.clouds.aws import efa
from flyte_fleet.documents.document import Json
from flyte_fleet.keys import DOMAIN, MANAGED_BY

VERSION = "v0.5.20"

_NAME = f"{DOMAIN}-efa-plugin"
_HOST_PATHS = {"sockets": "/var/lib/kubelet/device-plugins", "devices": "/dev/infiniband"}

# The account that holds EKS's images in each region. Source: the EKS user guide, "View Amazon image registries".
_USUAL_ACCOUNT = "602401143452"
_USUAL_REGIONS = """
    ap-northeast-1 ap-northeast-2 ap-northeast-3 ap-south-1 ap-southeast-1 ap-southeast-2 ca-central-1 eu-central-1
    eu-north-1 eu-west-1 eu-west-2 eu-west-3 sa-east-1 us-east-1 us-east-2 us-west-1 us-west-2
""".split()  # noqa: SIM905
_ACCOUNTS = dict.fromkeys(_USUAL_REGIONS, _USUAL_ACCOUNT) | {
    "af-south-1": "877085696533",
    "ap-east-1": "800184023465",
    "ap-south-2": "900889452093",
    "ap-southeast-3": "296578399912",
    "ap-southeast-4": "491585149902",
    "ap-southeast-6": "333609536671",
    "ap-southeast-7": "121268973566",
    "ca-west-1": "761377655185",
    "cn-north-1": "918309763551",
    "cn-northwest-1": "961992271922",
    "eu-central-2": "900612956339",
    "eu-south-1": "590381155156",
    "eu-south-2": "455263428931",
    "eusc-de-east-1": "877088126301",
    "il-central-1": "066635153087",
    "me-central-1": "759879836304",
    "me-south-1": "558608220178",
    "mx-central-1": "730335286997",
    "us-gov-east-1": "151742754352",
    "us-gov-west-1": "013241004608",
}
_DOMAINS = {"cn": "amazonaws.com.cn", "eusc": "amazonaws.eu"}
# The chart pulls from here in every region, which works for any node that reaches the internet.
_FALLBACK_REGION = "us-west-2"


def image(place: str | None) -> str:
    """Return the plugin's image in the registry of this region, or of this zone's region."""
    region = next((region for region in _ACCOUNTS if (place or "").lower().startswith(region)), _FALLBACK_REGION)
    domain = _DOMAINS.get(region.partition("-")[0], "amazonaws.com")
    return f"{_ACCOUNTS[region]}.dkr.ecr.{region}.{domain}/eks/aws-efa-k8s-device-plugin:{VERSION}"


def daemonset(place: str | None) -> Json:
    container = {
        "name": "efa-plugin",
        "image": image(place),
        "resources": {"requests": {"cpu": "10m", "memory": "20Mi"}},
        "securityContext": {"privileged": True, "runAsUser": 0},
        "volumeMounts": [{"name": name, "mountPath": path} for name, path in _HOST_PATHS.items()],
    }
    pod = {
        "priorityClassName": "system-node-critical",
        "automountServiceAccountToken": False,
        "hostNetwork": True,
        "nodeSelector": {efa.LABEL: efa.LABEL_VALUE},
        # It tolerates every taint, since a node that it cannot run on advertises no EFA.
        "tolerations": [{"operator": "Exists"}],
        "containers": [container],
        "volumes": [{"name": name, "hostPath": {"path": path}} for name, path in _HOST_PATHS.items()],
    }
    labels = {"app.kubernetes.io/name": _NAME}
    # Nodes come and go, and Pulumi would otherwise wait until the plugin was ready on each of them.
    annotations = {"pulumi.com/skipAwait": "true"}
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": _NAME, "namespace": "kube-system", "labels": dict(MANAGED_BY), "annotations": annotations},
        "spec": {
            "selector": {"matchLabels": labels},
            "updateStrategy": {"type": "RollingUpdate"},
            "template": {"metadata": {"labels": dict(labels)}, "spec": pod},
        },
    }
