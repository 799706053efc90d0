"""Works out the node pools, Helm values and manifests for a stack. It reads no file and calls no cloud."""
