"""A stand-in for the part of Karpenter's AWS provider that Pulumi sees: conditions and finalizers on real CRDs."""

from flyte_fleet.documents.document import dig

NODE_POOLS, NODE_CLASSES = "/apis/karpenter.sh/v1/nodepools", "/apis/karpenter.k8s.aws/v1/ec2nodeclasses"
_FINALIZER = "karpenter.k8s.aws/termination"


class KarpenterStatus:
    def __init__(self, cluster, crds, cleanup):
        self._cluster = cluster
        # A class that names one of these subnets is not ready.
        self.missing_subnets = set()
        for crd in crds:
            cluster.apply(crd)
        cluster.keep_doing(self._reconcile, cleanup)

    def _reconcile(self):
        node_pools, ready = self._cluster.items(NODE_POOLS), {}
        for node_class in self._cluster.items(NODE_CLASSES):
            name = node_class["metadata"]["name"]
            ready[name] = (
                not {term.get("id") for term in node_class["spec"]["subnetSelectorTerms"]} & self.missing_subnets
            )
            self._report(NODE_CLASSES, node_class, {"SubnetsReady": ready[name]})
            finalizers = [] if "deletionTimestamp" in node_class["metadata"] else [_FINALIZER]
            if node_class["metadata"].get("finalizers", []) != finalizers:
                self._cluster.call("PATCH", f"{NODE_CLASSES}/{name}", {"metadata": {"finalizers": finalizers}})
        for node_pool in node_pools:
            has_class = ready.get(dig(node_pool, "spec", "template", "spec", "nodeClassRef", "name"), False)
            self._report(NODE_POOLS, node_pool, {"ValidationSucceeded": True, "NodeClassReady": has_class})

    def _report(self, path, manifest, parts):
        conditions = [
            {"type": name, "status": str(holds), "reason": name, "message": "" if holds else "none was found"}
            | {"observedGeneration": manifest["metadata"]["generation"], "lastTransitionTime": "2026-01-01T00:00:00Z"}
            for name, holds in (parts | {"Ready": all(parts.values())}).items()
        ]
        if dig(manifest, "status", "conditions") != conditions:
            status = {"status": {"conditions": conditions}}
            self._cluster.call("PATCH", f"{path}/{manifest['metadata']['name']}/status", status)
