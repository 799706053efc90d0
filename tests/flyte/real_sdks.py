"""The real flytekit and flyte, in an environment of their own: flytekit would downgrade botocore in the main one."""

import fcntl
import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.tools import TOOLS

REQUIREMENTS = ("flytekit==1.16.31", "flyte==2.12.1", "kubernetes==37.0.3")


def sdk_python():
    folder = TOOLS / "flyte-sdks"
    python, stamp = folder / "bin" / "python", folder / "installed.txt"
    wanted = "\n".join((sys.version, *REQUIREMENTS))
    TOOLS.mkdir(exist_ok=True)
    with (TOOLS / "flyte-sdks.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != wanted:
            subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
            options = ["--quiet", "--disable-pip-version-check", "--no-compile"]
            subprocess.run([python, "-m", "pip", "install", *options, *REQUIREMENTS], check=True)
            stamp.write_text(wanted)
    return python


def ask_sdk(major, jobs, home):
    """`jobs` are pairs of imports and a task line."""
    question = {"major": major, "jobs": [{"imports": imports, "line": line} for imports, line in jobs]}
    environment = {"PATH": os.defpath, "HOME": str(home), "DO_NOT_TRACK": "1", "FLYTE_DISABLE_TELEMETRY": "1"}
    done = subprocess.run(
        [sdk_python(), Path(__file__).with_name("sdk_probe.py")],
        input=json.dumps(question),
        env=environment,
        cwd=home,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])
