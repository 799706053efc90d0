"""The commands that lead from a deployed foundation to Flyte's console and to a first task."""

from __future__ import annotations

import shlex

from flyte_fleet.flyte.chart import Chart
from flyte_fleet.plan.planned import Plan
from flyte_fleet.plan.projects import domains, seeded_projects

KUBECONFIG_FILE = "kubeconfig.json"
_FLYTE_1_PORTS = {"http": 8088, "grpc": 8089}
_FLYTE_2_PORT = 8090
# kubectl needs a moment to open the port, and the SDK does not wait for it.
_PAUSE = "sleep 5"


def connect_commands(plan: Plan, stack: str) -> str:
    """Return a shell script, with comments. Flyte has no login by default, so it is reached by port-forward alone."""
    declaration = plan.declaration
    flyte, chart = declaration.spec.flyte, plan.installation.chart
    project, domain = (flyte.projects or seeded_projects(chart))[0], domains(chart)[0]
    forward = f"kubectl --kubeconfig {KUBECONFIG_FILE} --namespace {flyte.namespace} port-forward"
    steps = _flyte_1 if declaration.flyte_version.major == 1 else _flyte_2
    lines = [
        "# Save the cluster's address. The file holds no credential.",
        f"pulumi stack output kubeconfig --stack {shlex.quote(stack)} > {KUBECONFIG_FILE}",
        *steps(chart, forward, f"--project {shlex.quote(project)} --domain {shlex.quote(domain)}"),
    ]
    return "\n".join(lines) + "\n"


def _flyte_1(chart: Chart, forward: str, scope: str) -> list[str]:
    http, grpc = _FLYTE_1_PORTS.values()
    return [
        f"# Forward Flyte's ports to this machine. The console is then at http://localhost:{http}/console",
        *(_forward(chart, forward, service, port) for service, port in _FLYTE_1_PORTS.items()),
        _PAUSE,
        "# Point the Flyte SDK at the forwarded port.",
        f"printf 'admin:\\n  endpoint: dns:///localhost:{grpc}\\n  insecure: true\\n' > flyte.yaml",
        "# Run the sample workflow that `flyte-fleet init` wrote, or one of your own.",
        f"pyflyte --config flyte.yaml run --remote --wait {scope} workflows/hello_gpu.py hello_gpu",
    ]


def _flyte_2(chart: Chart, forward: str, scope: str) -> list[str]:
    return [
        "# Forward Flyte's port to this machine.",
        _forward(chart, forward, "http", _FLYTE_2_PORT),
        _PAUSE,
        "# Point the Flyte SDK at the forwarded port.",
        f"printf 'admin:\\n  endpoint: dns:///localhost:{_FLYTE_2_PORT}\\n  insecure: true\\n' > flyte.yaml",
        "# Run the sample workflow that `flyte-fleet init` wrote, or one of your own.",
        f"flyte --config flyte.yaml run {scope} workflows/hello_gpu.py hello_gpu",
        "# Once it has ended, read its output. RUN is the name that the last command printed.",
        f"# flyte --config flyte.yaml get io {scope} RUN",
    ]


def _forward(chart: Chart, forward: str, service: str, port: int) -> str:
    """Name the service's port, since the user's values may give it another number."""
    return f"{forward} {shlex.quote(f'service/{chart.full_name}-{service}')} {port}:{service} &"
