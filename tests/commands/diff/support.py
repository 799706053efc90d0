"""Running `diff` as a user does."""

import json
import os
import subprocess
from dataclasses import dataclass

from typer.testing import CliRunner

from flyte_fleet.commands.main import app
from flyte_fleet.flyte.values import merge_values
from tests.support.fleets import write_stack

GIT_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{role}_NAME": "test" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "test@example.invalid" for role in ("AUTHOR", "COMMITTER")},
}


@dataclass(frozen=True)
class Answer:
    status: int
    data: dict
    errors: str

    @property
    def ids(self):
        return [found["id"] for found in self.data["findings"]]

    def message(self, finding_id):
        (message,) = [found["message"] for found in self.data["findings"] if found["id"] == finding_id]
        return message

    def fix(self, finding_id):
        (fix,) = [found["fix"] for found in self.data["findings"] if found["id"] == finding_id]
        return fix

    def task(self, title):
        (task,) = [task for task in self.data["tasks"] if task["task"] == title]
        return task["before"], task["after"]


def command(*arguments):
    return CliRunner().invoke(app, ["diff", *map(str, arguments)], catch_exceptions=False)


def run(*arguments):
    result = command("--format", "json", *arguments)
    return Answer(result.exit_code, json.loads(result.stdout), result.stderr)


def edited(data, **edit):
    """Merged in key by key. None removes a key."""

    def pruned(value):
        if not isinstance(value, dict):
            return value
        return {key: pruned(item) for key, item in value.items() if item is not None}

    return pruned(merge_values(data, edit))


def files(folder, old, new):
    return write_stack(folder, old, "old"), write_stack(folder, new, "new")


def git(folder, *arguments):
    environment = {"PATH": os.environ["PATH"], **GIT_ENVIRONMENT}
    done = subprocess.run(["git", *arguments], cwd=folder, env=environment, capture_output=True, text=True, check=True)
    return done.stdout.strip()


def commit(folder):
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "--message", "Change")
