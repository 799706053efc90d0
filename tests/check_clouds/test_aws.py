"""The foundation on AWS, against the real terraform-provider-aws, a moto server and checkov."""

import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import boto3
import pytest
from botocore.config import Config

from tests.check_clouds import checkov, programs
from tests.check_clouds.terraform import translate
from tests.check_clouds.tofu import Tofu
from tests.foundation import test_aws
from tests.foundation.support import foundation_stack, provider_config
from tests.foundation.test_aws import REGION, every_key

pytestmark = test_aws.pytestmark

# moto has no add-ons and no access entries, and makes no Auto Scaling group for a node group.
# tests/foundation/test_aws_api_models.py checks these against botocore's model.
NOT_SERVED = ("aws_eks_addon", "aws_eks_access_entry", "aws_eks_access_policy_association", "aws_autoscaling_group_tag")
SERVICES = ("ec2", "eks", "events", "iam", "logs", "rds", "s3", "sqs", "sts")
STACKS = {"defaults": lambda: foundation_stack("eks"), "every key": every_key}


def translated(stack):
    return translate("aws", stack, provider_config("eks"))


@contextmanager
def moto(folder):
    """Run a moto server on loopback, and yield its port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with (folder / "moto.log").open("w") as log:
        server = subprocess.Popen(
            [programs.moto_server(), "--host", "127.0.0.1", "--port", str(port)],
            env=programs.offline_environment(folder) | {"MOTO_IAM_LOAD_MANAGED_POLICIES": "true"},
            stdout=log,
            stderr=log,
        )
    try:
        while server.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.2)
        assert server.poll() is None, (folder / "moto.log").read_text()
        yield port
    finally:
        server.terminate()
        server.wait()


class Account:
    """An account on a moto server, which OpenTofu changes and boto3 inspects."""

    def __init__(self, folder, port):
        self.url = f"http://127.0.0.1:{port}"
        self.tofu = Tofu(folder, "aws")
        self.settings = {
            "region": REGION,
            "access_key": "testing",
            "secret_key": "testing",
            "skip_metadata_api_check": True,
            "s3_use_path_style": True,
            "max_retries": 2,
            # The provider puts the account's id before S3 Control's host name. As its proxy, moto gets that request
            # with no look-up of the name, and no other request can leave the machine.
            "http_proxy": self.url,
            "https_proxy": self.url,
            "endpoints": [dict.fromkeys(SERVICES, self.url) | {"s3control": f"http://localhost:{port}"}],
        }

    def client(self, service):
        session = boto3.Session(aws_access_key_id="testing", aws_secret_access_key="testing", region_name=REGION)
        return session.client(service, endpoint_url=self.url, config=Config(proxies={}))

    def apply(self, stack):
        translation = translated(stack)
        self.tofu.write(translation.without(*NOT_SERVED), self.settings)
        self.tofu.run("apply", "-auto-approve", "-parallelism=30")
        return translation

    def destroy(self, translation):
        """Destroy as Pulumi does, which only forgets a resource that has `retain_on_delete`."""
        if kept := [address for address, each in translation.registered.items() if each.request.retainOnDelete]:
            self.tofu.run("state", "rm", *kept)
        self.tofu.run("destroy", "-auto-approve", "-refresh=false", "-parallelism=30")

    def store(self, bucket, key):
        """Store an object. The bucket's policy asks for TLS, which this server lacks, so it is set aside meanwhile."""
        s3 = self.client("s3")
        policy = s3.get_bucket_policy(Bucket=bucket)["Policy"]
        s3.delete_bucket_policy(Bucket=bucket)
        s3.put_object(Bucket=bucket, Key=key, Body=b"data")
        s3.put_bucket_policy(Bucket=bucket, Policy=policy)

    def contents(self):
        """Return the names of what would bill or block, by kind."""
        ec2, iam, rds = map(self.client, ("ec2", "iam", "rds"))
        found = {
            "networks": [each["CidrBlock"] for each in ec2.describe_vpcs()["Vpcs"] if not each["IsDefault"]],
            "addresses": ec2.describe_addresses()["Addresses"],
            "gateways": [each for each in ec2.describe_nat_gateways()["NatGateways"] if each["State"] != "deleted"],
            "templates": ec2.describe_launch_templates()["LaunchTemplates"],
            "clusters": self.client("eks").list_clusters()["clusters"],
            "logs": self.client("logs").describe_log_groups()["logGroups"],
            "queues": self.client("sqs").list_queues().get("QueueUrls"),
            "rules": self.client("events").list_rules()["Rules"],
            "roles": iam.list_roles()["Roles"],
            "issuers": iam.list_open_id_connect_providers()["OpenIDConnectProviderList"],
            "databases": rds.describe_db_instances()["DBInstances"],
            "snapshots": rds.describe_db_snapshots(SnapshotType="manual")["DBSnapshots"],
            "buckets": [each["Name"] for each in self.client("s3").list_buckets()["Buckets"]],
        }
        return {kind: items for kind, items in found.items() if items}


@pytest.fixture
def account(tmp_path, monkeypatch):
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, str(tmp_path / "none"))
    monkeypatch.delenv("AWS_PROFILE", raising=False)
    with moto(tmp_path) as port:
        yield Account(tmp_path / "tofu", port)


@pytest.mark.parametrize("stack", STACKS)
def test_the_provider_accepts_every_argument(stack, tmp_path):
    translation = translated(STACKS[stack]())
    tofu = Tofu(tmp_path, "aws")
    tofu.write(translation.resources)
    assert translation.unknown == set()
    assert tofu.validate() == []


def test_by_default_the_data_outlives_the_stack(account):
    translation = account.apply(foundation_stack("eks", protect=False))
    made, s3 = account.contents(), account.client("s3")
    assert made["clusters"] == ["ml"]
    assert len(account.client("eks").list_nodegroups(clusterName="ml")["nodegroups"]) == 3
    (bucket,) = made["buckets"]
    account.store(bucket, "output")

    account.destroy(translation)

    assert account.contents().keys() == {"buckets", "snapshots"}
    assert [each["Key"] for each in s3.list_objects_v2(Bucket=bucket)["Contents"]] == ["output"]
    assert all(s3.get_public_access_block(Bucket=bucket)["PublicAccessBlockConfiguration"].values())


def test_with_every_key_and_delete_data_nothing_is_left(account):
    translation = account.apply(every_key())
    made = account.contents()
    assert made["networks"] == ["172.24.0.0/18"]
    assert [(each["MultiAZ"], each["AllocatedStorage"]) for each in made["databases"]] == [(True, 100)]
    assert (len(made["queues"]), len(made["rules"])) == (1, 5)
    account.store(made["buckets"][0], "output")

    account.destroy(translation)

    assert account.contents() == {}


def test_the_manual_explains_all_that_checkov_finds(tmp_path):
    failed = checkov.scan_terraform(tmp_path, *(translated(stack()) for stack in STACKS.values()))
    checkov.assert_explained("aws", failed)
