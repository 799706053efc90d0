"""The Pulumi program: one fleet, declared in stacks/Pulumi.<stack>.yaml."""

import pulumi

from flyte_fleet import Fleet

fleet = Fleet("fleet")

pulumi.export("helm_values", fleet.helm_values)
pulumi.export("manifests", fleet.manifests)
pulumi.export("placement", fleet.placement)
pulumi.export("daemonset_tolerations", fleet.daemonset_tolerations)
