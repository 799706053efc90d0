"""The queue that tells Karpenter when EC2 is about to take a node away."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import NamedTuple

import pulumi
from pulumi_aws import cloudwatch, sqs

from flyte_fleet.resources.aws.foundation.roles import allow, policy
from flyte_fleet.resources.aws.foundation.scope import Scope

# Each event's source and type, by the name of its rule.
_EVENTS = {
    "health": ("aws.health", "AWS Health Event"),
    "spot": ("aws.ec2", "EC2 Spot Instance Interruption Warning"),
    "rebalance": ("aws.ec2", "EC2 Instance Rebalance Recommendation"),
    "state": ("aws.ec2", "EC2 Instance State-change Notification"),
    "reservation": ("aws.ec2", "EC2 Capacity Reservation Instance Interruption Warning"),
}
# A spot node is gone two minutes after its warning, so an older message is of no use.
_RETENTION_SECONDS = 300


class InterruptionQueue(NamedTuple):
    name: pulumi.Output[str]
    arn: pulumi.Output[str]
    # Events reach the queue once these exist.
    ready: Sequence[pulumi.Resource]


def create_interruption_queue(scope: Scope) -> InterruptionQueue:
    queue = sqs.Queue(
        scope.title("interruptions"),
        region=scope.region,
        name_prefix="flyte-interruptions-",
        message_retention_seconds=_RETENTION_SECONDS,
        sqs_managed_sse_enabled=True,
        tags=scope.tags("interruptions"),
        opts=scope.child(),
    )
    rules = {
        name: cloudwatch.EventRule(
            scope.title(f"interruptions-{name}"),
            region=scope.region,
            name_prefix=f"flyte-{name}-",
            event_pattern=json.dumps({"source": [source], "detail-type": [detail_type]}),
            tags=scope.tags(f"interruptions-{name}"),
            opts=scope.child(),
        )
        for name, (source, detail_type) in _EVENTS.items()
    }
    # A message can make Karpenter drain a node, so only these rules may send one.
    own_rules = {"ArnEquals": {"aws:SourceArn": [rule.arn for rule in rules.values()]}}
    sends = allow(["sqs:SendMessage"], queue.arn, Principal={"Service": "events.amazonaws.com"}, Condition=own_rules)
    tls_only = {
        "Effect": "Deny",
        "Principal": "*",
        "Action": "sqs:*",
        "Resource": queue.arn,
        "Condition": {"Bool": {"aws:SecureTransport": "false"}},
    }
    access = sqs.QueuePolicy(
        scope.title("interruptions"),
        region=scope.region,
        queue_url=queue.url,
        policy=policy(sends, tls_only),
        opts=scope.child(),
    )
    targets = [
        cloudwatch.EventTarget(
            scope.title(f"interruptions-{name}"),
            region=scope.region,
            rule=rule.name,
            target_id="karpenter",
            arn=queue.arn,
            opts=scope.child(access),
        )
        for name, rule in rules.items()
    ]
    return InterruptionQueue(queue.name, queue.arn, targets)
