import random
from textwrap import dedent

import pytest

from flyte_fleet.assessment import assess
from flyte_fleet.findings import FleetError
from flyte_fleet.spec.fields import Deferred
from flyte_fleet.spec.stack import load_stack
from tests.support.fleets import KINDS, assessed, fleet, k8s_values, random_fleet


def pool(kind="gke", **keys):
    machine = {"eks": "g6.2xlarge", "aks": "Standard_NC24ads_A100_v4"}.get(kind, "g2-standard-8")
    return fleet(kind, pools={"p": {"machine": machine, "max": 2} | keys})


def faults(data):
    with pytest.raises(FleetError) as caught:
        assessed(data)
    return caught.value.findings


def test_all_faults_of_a_file_come_together_with_their_lines(tmp_path):
    (tmp_path / "old.yaml").write_text("configuration:\n  database:\n    host: db\n")
    path = tmp_path / "Pulumi.bad.yaml"
    path.write_text(
        dedent(f"""\
        config:
          flyte-fleet:cluster: {{kind: gke, name: ml, location: us-central1, version: 1.30}}
          flyte-fleet:pools:
            a: {{machine: n2-standard-16, max: 1}}
            a: {{machine: n2-standard-16, max: 1}}
            b: {{machine: n2-standard-16, mxa: 1}}
            c: {{machine: n2-standard-16, min: 3, max: 1, sopt: true}}
            d: {{machine: n2-standard-16, max: 1, labels: {{flyte-fleet/pool: x}}}}
            {"e" * 64}: {{machine: n2-standard-16, max: 1}}
            f: {{machine: g2-standard-8, max: 1, accelerator: A100}}
          flyte-fleet:flyte:
            version: 2.0.42
            values_files: [missing.yaml, old.yaml]
        """)
    )
    with pytest.raises(FleetError) as caught:
        load_stack(path)
    found = [
        (one.where.file.rpartition("/")[2], one.where.line, f"{one.message} {one.fix}") for one in caught.value.findings
    ]
    expected = [
        (2, 'Quote it: "1.30"'),
        (5, "written twice: here and on line 4"),
        (6, "Did you mean max?"),
        (7, "Did you mean spot?"),
        (7, "min (3) is above max (1)"),
        (8, "reserved"),
        (9, "too long"),
        (10, "has no A100"),
        (13, "missing.yaml"),
        (3, "configuration.database.postgres.host"),
    ]
    assert [(file, line) for file, line, _ in found] == [(path.name, line) for line, _ in expected[:-1]] + [
        ("old.yaml", 3)
    ]
    assert all(words in text for (_, words), (_, _, text) in zip(expected, found, strict=True))


@pytest.mark.parametrize(
    ("data", "key", "words"),
    [
        (pool(machine="g2-standard-9"), "pools.p.machine", "g2-standard-8"),
        (pool(machine="z9-future"), "pools.p.machine", "shape:"),
        (pool(machine=["g2-standard-8", "g2-standard-4"]), "pools.p.machine", "one machine type"),
        (pool("eks", machine=["g6.2xlarge", "g5.2xlarge"]), "pools.p.machine", "differ in shape"),
        (pool(machine="n1-standard-8", accelerator="L4"), "pools.p.accelerator", "T4"),
        (pool(machine="n1-standard-8", accelerator="T4", gpus=3), "pools.p.gpus", "1, 2 or 4"),
        (pool(machine="n2-standard-8", accelerator="T4"), "pools.p.accelerator", "none can be attached"),
        (pool(machine="z9", shape={"cpu": 8, "memory": 32}), "pools.p.shape.memory", "32Gi"),
        (pool(max=None), "pools.p.max", "no max"),
        (pool(max=-1), "pools.p.max", "zero or more"),
        (pool(spot="yes"), "pools.p.spot", "true or false"),
        (pool(spot_for="all"), "pools.p.spot_for", "not spot"),
        (pool(spot=True, reservation="r"), "pools.p.reservation", "spot"),
        (pool(partition="1g.5gb"), "pools.p.partition", "no MIG profiles"),
        (
            pool(machine="a2-highgpu-1g", partition="2g.20gb"),
            "pools.p.partition",
            "1g.5gb, 2g.10gb, 3g.20gb or 7g.40gb",
        ),
        (pool("aks", partition="1g.20gb"), "pools.p.partition", "AKS cannot make"),
        (pool(time_slices=1), "pools.p.time_slices", "from 2 to 48"),
        (pool(taints=["dedicated=flyte"]), "pools.p.taints[0]", "dedicated=flyte:NoSchedule"),
        (pool(taints=["a=b:NO_SCHEDULE"]), "pools.p.taints[0]", "not a taint effect"),
        (pool(taints=["a=1:NoSchedule", "a=2:NoSchedule"]), "pools.p.taints[1]", "two taints"),
        (pool(taints=["flyte-fleet/role=x:NoSchedule"]), "pools.p.taints[0]", "reserved"),
        (pool(machine="n2-standard-8", taints=["nvidia.com/gpu=x:NoSchedule"]), "pools.p.taints[0]", "pools with GPUs"),
        (pool(labels={"node-role.kubernetes.io/gpu": "x"}), "pools.p.labels.node-role.kubernetes.io/gpu", "reserved"),
        (pool("aks", labels={"accelerator": "x"}), "pools.p.labels.accelerator", "reserved"),
        (pool("eks", labels={"a": ""}), "pools.p.labels.a", "empty value"),
        (pool(labels={"a": "two words"}), "pools.p.labels.a", "may hold only"),
        (pool(zones=["europe-west4-a"]), "pools.p.zones[0]", "outside"),
        (pool(subnets=["s"]), "pools.p.subnets", "does nothing on GKE"),
        (pool(disk_gb=5), "pools.p.disk_gb", "from 30"),
        (pool(existing="old", reservation="r"), "pools.p.reservation", "never changed"),
        (pool(overrides={"node_config": {"labels": {"a": "b"}}}), "pools.p.overrides.node_config.labels", "labels"),
        (pool("gke-autopilot", taints=["a=b:NoSchedule"]), "pools.p.taints", "Autopilot"),
        (pool("gke-autopilot", machine=None, accelerator="V100"), "pools.p.accelerator", "does not offer"),
        (fleet("eks", cluster={"subnets": None}), "cluster.subnets", "missing"),
        (
            fleet(cluster={"kind": "gcp"}),
            "cluster.kind",
            "unknown cluster kind 'gcp' Use gke, gke-autopilot, eks or aks.",
        ),
        (fleet(cluster={"kind": None}), "cluster.kind", "cluster.kind is missing"),
        (fleet(cluster={"kind": ["gke"]}), "cluster.kind", "kind must be text, but is a list"),
        (fleet(cluster={"location": Deferred()}), "cluster.location", "cannot be a secret"),
        (fleet(flyte={"plugins": ["rya"]}), "flyte.plugins[0]", "unknown plugin 'rya' Use pytorch"),
        (pool(machine="z9", shape={"cpu": 8}), "pools.p.shape.memory", "pools.p.shape.memory is missing"),
        (pool(max=2_000_000), "pools.p.max", "max is 2000000, and the limit is 1000000"),
        (pool(max=10**5000), "pools.p.max", "more than 18 digits"),
        (pool(taints=["a; b=c:NoSchedule"]), "pools.p.taints[0]", "'a; b' may hold only"),
        (fleet(flyte={"pod_template": {"nodeSelector": {"a": None}}}), "flyte.pod_template.nodeSelector.a", "no value"),
        (fleet(flyte={"pod_template": {"overhead": {"cpu": -1}}}), "flyte.pod_template.overhead.cpu", "negative"),
        (fleet(flyte={"pod_template": {"volumes": ["a"]}}), "flyte.pod_template.volumes[0]", "must be a map"),
        (fleet(cluster={"autoscaler": "none"}), "cluster.autoscaler", "does nothing"),
        (fleet(flyte={"version": "1.12.0"}), "flyte.version", "not supported"),
        (fleet(flyte={"version": "2.0.28"}), "flyte.version", "2.0.29"),
        (fleet(flyte={"default_accelerator": "T4"}), "flyte.default_accelerator", "Choose L4"),
        (
            fleet(pools={name: {"machine": name, "max": 1} for name in ("g2-standard-8", "a2-highgpu-1g")}),
            "flyte.default_accelerator",
            "A100 or L4",
        ),
        (fleet(flyte={"pod_template": {"volume": []}}), "flyte.pod_template.volume", "volumes"),
        (fleet(flyte={"pod_template": {"nodeSelector": {"a": True}}}), "flyte.pod_template.nodeSelector.a", "text"),
        (fleet(flyte={"values": {"a": Deferred()}}), "flyte.values.a", "secret_values"),
        (fleet(workloads={"w": {"memory": "16GB"}}), "workloads.w.memory", "16Gi"),
        (fleet(workloads={"w": {"gpu": 1}}), "workloads.w.gpu", "gpus"),
        (
            fleet(workloads={"w": {"tolerations": [{"key": "a", "efect": "x"}]}}),
            "workloads.w.tolerations[0].efect",
            "effect",
        ),
        (fleet(workloads={"w": {"expect": ["gpu-4"]}}), "workloads.w.expect[0]", "gpu-x4"),
        (fleet(accept=["pool-unreachable"]), "accept[0]", "cannot be accepted"),
        (fleet(accept=["only-spott"]), "accept[0]", "only-spot"),
        (fleet(cluster={"accelerator_label": "flyte-fleet/pool"}), "cluster.accelerator_label", "something other"),
        (
            pool(machine="z9", shape={"cpu": 8, "memory": "8Gi", "gpus": 1, "accelerator": "MI300X"}),
            "pools.p.shape.accelerator",
            "not an NVIDIA",
        ),
        (fleet(pools={}), "pools", "no pool"),
        (fleet(deploy="everything"), "deploy", "Use none, pools or all"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_slip_gives_one_fault_with_its_place_and_remedy(data, key, words):
    [found] = faults(data)
    assert found.where.key == key
    assert words in f"{found.message} {found.fix}"


@pytest.mark.parametrize(
    ("flyte", "key"),
    [
        (k8s_values(default_node_selector={"pool": "cpu"}), "default-node-selector"),
        (k8s_values(gpu_device_node_label="mine"), "gpu-device-node-label"),
        (k8s_values(gpu_resource_name="amd.com/gpu"), "gpu-resource-name"),
        (k8s_values(Default_Tolerations=[]), "Default-Tolerations"),
        (k8s_values(default_pod_template_name="mine") | {"pod_template": {"volumes": []}}, "default-pod-template-name"),
        (
            {"values": {"configuration": {"inline": {"plugins.k8s.default-tolerations": [{}]}}}},
            "plugins.k8s.default-tolerations",
        ),
        ({"values": {"configuration": {"inline": "text"}}}, "inline"),
        ({"values": {"configuration": {"externalConfigMap": "mine"}}}, "externalConfigMap"),
        ({"secret_values": k8s_values(default_tolerations=[Deferred()])["values"]}, "default-tolerations"),
    ],
)
def test_a_clash_with_a_key_that_the_fleet_owns(flyte, key):
    [found] = faults(fleet(flyte=flyte))
    assert found.where.path[-1] == key


@pytest.mark.slow
def test_no_spoilt_stack_gives_a_traceback():
    junk = (
        None,
        True,
        -1,
        0,
        1.5,
        10**30,
        "",
        "x",
        "{{ x }}",
        "a\nb",
        "é",
        [],
        [[]],
        [None],
        ["x"],
        {},
        {"x": {}},
        [{}],
        Deferred(),
    )

    def places(value):
        for step, item in (
            value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
        ):
            yield value, step
            yield from places(item)

    refused = 0
    for seed in range(900):
        rng = random.Random(seed)
        data = random_fleet(seed % 30, KINDS[seed % 3], 1 + seed % 2, pools=2, minor=(33, 36)[seed % 5 > 1])
        data["cluster"] = {
            key: list(value) if isinstance(value, list) else value for key, value in data["cluster"].items()
        }
        data["accept"] = ["only-spot"]
        data["workloads"] = {
            "w": {"cpu": 1, "limits": {"cpu": 2}, "tolerations": [{"key": "a"}], "node_selector": {"a": "b"}}
        }
        data["flyte"] |= k8s_values(
            default_tolerations=[{"key": "a", "operator": "Exists"}],
            resource_tolerations=[{"nvidia.com/gpu": [{"key": "b", "value": "c"}]}],
            default_affinity={"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": []}},
            accelerator_devices={"X": "y"},
        )
        data["flyte"]["values"]["configuration"]["inline"]["task_resources"] = {"limits": {"cpu": 500}}
        data["flyte"]["pod_template"] = {
            "containers": [{"name": "default", "resources": {"requests": {"cpu": 1}}}],
            "tolerations": [{"key": "c"}],
            "nodeSelector": {},
        }
        parent, step = rng.choice(list(places(data)))
        parent[step] = rng.choice(junk)
        try:
            assessed(data)
        except FleetError as error:
            assert all(found.message and found.fix for found in error.findings)  # noqa: PT017
            refused += 1
    assert refused > 400


def test_labels_keep_their_spelling(tmp_path):
    path = tmp_path / "Pulumi.x.yaml"
    path.write_text(
        dedent("""\
        config:
          flyte-fleet:deploy: none
          flyte-fleet:cluster: {kind: gke, version: 1.36}
          flyte-fleet:pools:
            007: {machine: n2-standard-16, max: 1, labels: {cuda: 12.10, team: no, spare: true, rack: 010}}
          flyte-fleet:flyte: {version: v1.16.8}
        """)
    )
    [planned] = assess(load_stack(path)).plan.pools
    assert planned.name == "007"
    assert planned.labels.items() >= {"cuda": "12.10", "team": "no", "spare": "true", "rack": "010"}.items()


@pytest.mark.parametrize(
    ("data", "ending"),
    [
        (pool("eks", capacity_block=True), "Write the id or the name itself, or remove the key."),
        (pool("gke", reservation=12), "Write it in quotes."),
        (pool("eks", node_version=1.3), 'Quote it: "1.30".'),
        *((pool("eks", **{word: True}), "Did you mean fabric?") for word in ("efa", "rdma", "infiniband")),
        (pool("eks", machine=["m6i.2xlarge", "m6i.4xlarge"]), "`provisioner: karpenter`, which allows several sizes."),
        (pool("aks", machine=["Standard_D8s_v5", "Standard_D16s_v5"]), "which allows several sizes."),
        (pool("eks", machine=["g6.2xlarge", "g5.2xlarge"]), "or make two pools."),
        (pool("gke", machine=["n2-standard-8", "n2-standard-16"]), "Make a pool for each."),
    ],
)
def test_a_fix_fits_the_mistake(data, ending):
    (found,) = faults(data)
    assert found.fix.endswith(ending)


@pytest.mark.parametrize(("keys", "key"), [({"accelerator": "T4"}, "local_ssd"), ({}, "flex_start")])
def test_autopilot_is_offered_accelerators_that_serve_the_key(keys, key):
    (found,) = faults(fleet("gke-autopilot", pools={"p": keys | {key: True}}))
    for name in found.fix.partition("an accelerator such as ")[2].rstrip(".").replace(" or ", ", ").split(", "):
        assessed(fleet("gke-autopilot", pools={"p": {"accelerator": name, key: True}}))
