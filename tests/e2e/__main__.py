"""`make e2e`: download what the tests need, then run them in a network namespace that has only loopback."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

from flyte_fleet.commands.rehearse.control_plane import PROGRAMS
from flyte_fleet.findings import listed
from flyte_fleet.spec.model import CHART_REPOSITORY
from tests.check_clouds.programs import moto_server
from tests.e2e.programs import CHART_VERSIONS, CHARTS, from_conda, install_conda_packages, missing_from_path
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


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False, epilog="Other arguments go to pytest.")
    parser.add_argument("--charts", default=CHART_REPOSITORY, help="a repository, or a folder of flyte-binary-v*.tgz")
    options, for_pytest = parser.parse_known_args()
    if missing := missing_from_path():
        sys.exit(f"Put {listed(missing, most=10)} on PATH. docs/end-to-end.md says where to get each.")
    for name in (*PROGRAMS, "helm"):
        tool_path(name)
    sdk_python()
    moto_server()
    install_conda_packages()
    copy_charts(options.charts)
    # With a PID namespace too, no server outlives the run.
    isolated = ["--dev-bind", "/", "/", "--unshare-net", "--unshare-pid", "--proc", "/proc", "--die-with-parent"]
    pytest = [sys.executable, "-m", "pytest", str(Path(__file__).parent), *for_pytest]
    os.execv(from_conda("bwrap"), ["bwrap", *isolated, *pytest])


main()
