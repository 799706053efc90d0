"""A Pulumi project in a scratch folder, run by the real engine against the stand-in providers."""

import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import yaml

from flyte_fleet.assessment import assess
from flyte_fleet.documents.dump import dump
from flyte_fleet.spec.stack import load_stack
from tests.support.fake_cloud import POOL_TYPES, SCALING_GROUP_TAG, FakeCloud
from tests.support.stand_in import SIGNATURE
from tests.support.tools import TOOLS, tool_path

REPOSITORY = Path(__file__).parents[2]
PROVIDERS = ("gcp", "aws", "azure-native", "kubernetes")
STACK = "test"
_POOL_STEPS = {"create": "added", "delete": "removed", "replace": "replaced", "update": "updated"}


@dataclass(frozen=True)
class Step:
    op: str
    type: str
    name: str


@dataclass(frozen=True)
class Run:
    succeeded: bool
    # What the user sees.
    text: str
    events: list

    @property
    def steps(self):
        """Return every step but refreshes, in the order in which they began."""
        begun = (event["resourcePreEvent"]["metadata"] for event in self.events if "resourcePreEvent" in event)
        steps = (Step(each["op"], each["type"], each["urn"].rpartition("::")[2]) for each in begun)
        return [step for step in steps if step.op != "refresh"]

    @property
    def changes(self):
        return [step for step in self.steps if step.op != "same" and step.type != "pulumi:pulumi:Stack"]

    def pool_changes(self, fleet="fleet"):
        """Return `added`, `removed`, `replaced` or `updated` for each changed pool. A new tag counts as an update."""
        tagged = {step.name.partition("/")[0]: "updated" for step in self.changes if step.type == SCALING_GROUP_TAG}
        own = {s.name: _POOL_STEPS[s.op] for s in self.changes if s.type in POOL_TYPES and s.op in _POOL_STEPS}
        return {name.removeprefix(f"{fleet}-"): change for name, change in (tagged | own).items()}

    def messages(self, severity):
        said = (event["diagnosticEvent"] for event in self.events if "diagnosticEvent" in event)
        return "\n".join(each["message"] for each in said if each["severity"] == severity)


class Project:
    """A project with one stack. `config` has no `flyte-fleet:` prefixes. `program` defaults to the repository's."""

    def __init__(self, folder, config=None, program=None, providers=PROVIDERS, refresh=True, name=None):
        self.root = folder / "project"
        self.stack_file = self.root / "stacks" / f"Pulumi.{STACK}.yaml"
        self.cloud = FakeCloud(folder / "cloud.json")
        self._folder = folder
        for made in (self.stack_file.parent, folder / "bin", folder / "backend", folder / "home"):
            made.mkdir(parents=True)
        for provider in providers:
            launcher = folder / "bin" / f"pulumi-resource-{provider}"
            start = f"PYTHONPATH={shlex.quote(str(REPOSITORY))} exec {shlex.quote(sys.executable)}"
            launcher.write_text(f"#!/bin/sh\n{start} -m tests.support.stand_in\n")
            launcher.chmod(0o755)
        settings = yaml.safe_load((REPOSITORY / "Pulumi.yaml").read_text())
        settings["runtime"]["options"]["virtualenv"] = sys.prefix
        settings["name"] = self._name = name or settings["name"]
        if not refresh:
            del settings["options"]
        (self.root / "Pulumi.yaml").write_text(dump(settings))
        (self.root / "__main__.py").write_text(program or (REPOSITORY / "__main__.py").read_text())
        self.pulumi("stack", "init", STACK)
        self._salt = self.stack_file.read_text()
        if config is not None:
            self.configure(config)

    def share_cloud(self, other):
        """Deploy to the cloud and the cluster of another project."""
        self.cloud = other.cloud

    def configure(self, config):
        """Replace the stack file, given its config or its text."""
        if not isinstance(config, str):
            config = dump({"config": {key if ":" in key else f"flyte-fleet:{key}": config[key] for key in config}})
        self.stack_file.write_text(f"{config.rstrip()}\n{self._salt}")

    def encrypt(self, text):
        """Return an encrypted value to put anywhere in the config."""
        before = self.stack_file.read_text()
        self.pulumi("config", "set", "--secret", "scratch:secret", text)
        secret = yaml.safe_load(self.stack_file.read_text())["config"]["scratch:secret"]
        self.stack_file.write_text(before)
        return secret

    def assessment(self):
        """Return the command line's assessment of the same stack file."""
        return assess(load_stack(self.stack_file))

    def preview(self, *flags, succeeds=True):
        return self._operate(("preview", "--diff", *flags), succeeds)

    def up(self, *flags, succeeds=True):
        return self._operate(("up", "--yes", "--skip-preview", "--diff", *flags), succeeds)

    def destroy(self, *flags, succeeds=True):
        return self._operate(("destroy", "--yes", "--skip-preview", *flags), succeeds)

    @property
    def state_file(self):
        return self._folder / "backend" / ".pulumi" / "stacks" / self._name / f"{STACK}.json"

    def resources(self, type_=None, secrets=False):
        """Return the resources in the state. With `secrets`, they are decrypted."""
        if secrets:
            exported = self.pulumi("stack", "export", "--show-secrets").stdout
            state = json.loads(exported, object_hook=_decrypted)["deployment"]
        else:
            state = json.loads(self.state_file.read_text())["checkpoint"].get("latest", {})
        return [resource for resource in state.get("resources", ()) if type_ in (None, resource["type"])]

    def outputs(self):
        return self.resources("pulumi:pulumi:Stack")[0]["outputs"]

    def pulumi(self, *arguments, check=True):
        done = subprocess.run(
            [tool_path("pulumi"), "--non-interactive", "--color=never", *arguments],
            cwd=self.root,
            env=self.environment(),
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def environment(self):
        """Return an environment without the user's home, kubeconfig or credentials."""
        return {
            "PATH": os.pathsep.join(map(str, (self._folder / "bin", tool_path("pulumi").parent, os.defpath))),
            "HOME": str(self._folder / "home"),
            "FAKE_CLOUD": str(self.cloud.path),
            "PULUMI_BACKEND_URL": (self._folder / "backend").as_uri(),
            "PULUMI_CONFIG_PASSPHRASE": "test",
            "PULUMI_SKIP_UPDATE_CHECK": "true",
            "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
            # For --event-log.
            "PULUMI_DEBUG_COMMANDS": "true",
            "AWS_EC2_METADATA_DISABLED": "true",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            # The SDKs are installed without bytecode, and compiling them anew would triple each run.
            "PYTHONPYCACHEPREFIX": str(TOOLS / "bytecode"),
        }

    def _operate(self, arguments, succeeds):
        log = self._folder / "events.jsonl"
        log.write_text("")
        done = self.pulumi(*arguments, "--event-log", str(log), check=False)
        run = Run(done.returncode == 0, done.stdout + done.stderr, list(map(json.loads, log.read_text().splitlines())))
        assert run.succeeded == succeeds, run.text
        return run


def _decrypted(data):
    return json.loads(data["plaintext"]) if SIGNATURE in data and "plaintext" in data else data
