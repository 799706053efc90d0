"""`make e2e`: download what the tests need, then run them in a network namespace that has only loopback."""

import argparse
import io
import os
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import pytest

from flyte_fleet.commands.rehearse.control_plane import PROGRAMS
from flyte_fleet.findings import listed
from flyte_fleet.spec.model import CHART_REPOSITORY
from tests.check_clouds.programs import moto_server
from tests.check_crds.crds import crds_in
from tests.e2e import programs
from tests.e2e.programs import CHART_VERSIONS, CHARTS
from tests.flyte.real_sdks import sdk_python
from tests.support.tools import tool_path


def copy_charts(source):
    CHARTS.mkdir(exist_ok=True)
    for version in CHART_VERSIONS.values():
        name = f"flyte-binary-v{version}.tgz"
        if "://" not in source:
            if not (Path(source) / name).is_file():
                sys.exit(f"{source} has no {name}. The charts are on the gh-pages branch of flyteorg/flyte.")
            shutil.copyfile(Path(source) / name, CHARTS / name)
        elif not (CHARTS / name).exists():
            pull = ["pull", "flyte-binary", "--repo", source, "--version", f"v{version}", "--destination", CHARTS]
            if subprocess.run([tool_path("helm"), *pull], env=os.environ | {"KUBECONFIG": os.devnull}).returncode:
                sys.exit("The chart could not be downloaded. Give a folder of charts: make e2e CHARTS=dir")


def programs_needed(for_pytest):
    """Return the programs that the selected tests take from PATH, and whether any of them needs Karpenter's CRDs."""
    needed, fixtures = set(), set()

    class Selection:
        def pytest_collection_finish(self, session):
            needed.update(name for test in session.items for name in programs.needed_by(test))
            fixtures.update(name for test in session.items for name in test.fixturenames)

    with redirect_stdout(io.StringIO()) as said:
        status = pytest.main([*for_pytest, "--collect-only", "--quiet"], [Selection()])
    if status:
        sys.exit(said.getvalue().strip() or status)
    return needed, "crds" in fixtures


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False, epilog="Other arguments go to pytest.")
    parser.add_argument("--charts", default=CHART_REPOSITORY, help="a repository, or a folder of flyte-binary-v*.tgz")
    parser.add_argument("--crds", type=Path, help="a folder with Karpenter's CRDs in aws/ and kwok/")
    options, others = parser.parse_known_args()
    for_pytest = [str(Path(__file__).parent), *([f"--crds={options.crds}"] if options.crds else []), *others]
    needed, needs_crds = programs_needed(for_pytest)
    if missing := sorted(name for name in needed if shutil.which(name) is None):
        sys.exit(f"Put {listed(missing, most=10)} on PATH. docs/end-to-end.md says where to get each.")
    if needs_crds and not (options.crds and all(crds_in(options.crds / name) for name in programs.CRD_FOLDERS)):
        sys.exit("Put Karpenter's CRDs in dir/aws and dir/kwok, and run `make e2e CRDS=dir`. See docs/end-to-end.md.")
    for name in PROGRAMS:
        tool_path(name)
    programs.install_conda_packages()
    if programs.CLUSTER_AUTOSCALER in needed:
        moto_server()
    if needed >= set(programs.PULUMI):
        tool_path("helm")
        sdk_python()
        copy_charts(options.charts)
    # With a PID namespace too, no server outlives the run.
    isolated = ["--dev-bind", "/", "/", "--unshare-net", "--unshare-pid", "--proc", "/proc", "--die-with-parent"]
    os.execv(programs.from_conda("bwrap"), ["bwrap", *isolated, sys.executable, "-m", "pytest", *for_pytest])


main()
