"""Each cloud's own rules: machines, reserved keys, automatic labels and taints, and what a node can offer."""
