"""`make bench`: each piece of work beside its yardstick, in one run. Exits 1 when a ratio is over its budget."""

from __future__ import annotations

import json
import os
import platform
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import yaml

from flyte_fleet.commands.rehearse.cluster import Cluster
from flyte_fleet.commands.rehearse.control_plane import PROGRAMS, control_plane
from flyte_fleet.commands.rehearse.signals import exit_on_termination
from flyte_fleet.commands.rehearse.toolchain.programs import ensure_programs
from flyte_fleet.documents.dump import dump
from flyte_fleet.flyte.values import merge_values
from flyte_fleet.placement.placer import Placer
from tests.e2e.deployment import RealProject
from tests.flyte.real_sdks import sdk_python
from tests.support.engine import Project
from tests.support.fleets import assessed, fleet, mixed_fleet, random_fleet, random_task, write_stack

ROOT = Path(__file__).absolute().parents[1]
CHECK = [str(Path(sys.executable).with_name("flyte-fleet")), "check"]
IMPORT_PULUMI = [sys.executable, "-c", "import pulumi"]
ROUNDS = 7
# The measured ratio plus its noise, so that only a regression fails. The goal is 1.15.
PREVIEW_BUDGET = 1.4
# For each major version of Flyte: a file's imports, and one of its tasks.
SOURCE_TEXTS = {
    1: (
        "from flytekit import Resources, task, workflow\nfrom flytekit.extras.accelerators import L4",
        "@task(requests=Resources(cpu='{cpu}', mem='{memory}Gi', gpu='1'), accelerator=L4)\n"
        "def task_{n}(x: int) -> int:\n    return x",
    ),
    2: (
        "import flyte",
        "@flyte.TaskEnvironment('e{file}_{n}', resources=flyte.Resources({cpu}, '{memory}Gi', 'L4:1')).task\n"
        "async def task_{n}(x: int) -> int:\n    return x",
    ),
}


class Figure(NamedTuple):
    work: str
    measured: str
    budget: str
    is_met: bool


def side_by_side(*works: Callable[[], object], rounds: int = ROUNDS) -> list[float]:
    """Median seconds of each, taken in turns after one round that fills the caches."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(rounds + 1):
        for taken, work in zip(times, works, strict=True):
            started = time.perf_counter()
            work()
            taken.append(time.perf_counter() - started)
    return [median(taken[1:]) for taken in times]


def run(command: list[str]) -> None:
    # An installed package has its bytecode.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    subprocess.run(command, stdout=subprocess.DEVNULL, env=environment, check=True)


def peak_megabytes(command: list[str]) -> float:
    """Through a small parent: a child's peak starts from the size of the process that forked it."""
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    peak = int(subprocess.check_output([sys.executable, "-c", measure, *command]))
    return peak * (1 if sys.platform == "darwin" else 1024) / 10**6


def at_most(work: str, seconds: float, yardstick: float, times: float) -> Figure:
    measured = f"{seconds / yardstick:.2f} times ({seconds:.2f} s against {yardstick:.2f} s)"
    return Figure(work, measured, f"at most {times:g} times", seconds <= times * yardstick)


def checking(folder: Path) -> Iterator[Figure]:
    example = [*CHECK, str(ROOT / "stacks" / "Pulumi.local.yaml")]
    at_40, at_400 = (
        [*CHECK, str(write_stack(folder, random_fleet(0, "gke", 1, count), str(count)))] for count in (40, 400)
    )
    pulumi, small, medium, large = side_by_side(
        *(partial(run, each) for each in (IMPORT_PULUMI, example, at_40, at_400))
    )
    yield at_most("check of the local stack, against importing Pulumi", small, pulumi, 2)
    yield at_most("check at 40 pools, against importing Pulumi", medium, pulumi, 3)
    yield at_most("check at 400 pools, against 40", large, medium, 10)
    for work, command, most in (("the local stack", example, 100), ("400 pools", at_400, 300)):
        peak = peak_megabytes(command)
        yield Figure(f"memory of check, for {work}", f"{peak:.0f} MB", f"under {most} MB", peak < most)


def checking_karpenter(folder: Path) -> Iterator[Figure]:
    stacks = (write_stack(folder, mixed_fleet(0, "eks", 1, count), f"mixed-{count}") for count in (40, 400))
    commands = (IMPORT_PULUMI, *([*CHECK, str(stack)] for stack in stacks))
    pulumi, medium, large = side_by_side(*(partial(run, each) for each in commands))
    yield at_most("check at 40 pools on EKS, most of them Karpenter's, against importing Pulumi", medium, pulumi, 3)
    yield at_most("check at 400 such pools, against 40", large, medium, 10)


def checking_taints(folder: Path) -> Iterator[Figure]:
    stacks = []
    for count in (100, 200):
        data = random_fleet(0, "gke", 1, count)
        for name, pool in data["pools"].items():
            pool["taints"] = [f"{name}-{number}=yes:NoSchedule" for number in range(10)]
        stacks.append(write_stack(folder, data, f"tainted-{count}"))
    at_100, at_200 = side_by_side(*(partial(run, [*CHECK, str(stack)]) for stack in stacks))
    yield at_most("check at 200 pools with ten distinct taints each, against 100", at_200, at_100, 2)


def reading_source(folder: Path) -> Iterator[Figure]:
    python = str(sdk_python())
    for major, (head, task) in SOURCE_TEXTS.items():
        code = folder / f"source-{major}"
        code.mkdir()
        names = [f"flows_{number}" for number in range(20)]
        for file, name in enumerate(names):
            tasks = (task.format(n=n, file=file, cpu=1 + n % 4, memory=2 + file + n) for n in range(10))
            calls = [f"    task_{n}(x=x).with_overrides(retries=1)" for n in range(10)]
            flow = ["@workflow", "def flow(x: int):", *calls] if major == 1 else []
            (code / f"{name}.py").write_text("\n".join([head, *tasks, *flow, ""]))
        check = [*CHECK, str(write_stack(code, fleet(major=major)))]
        importing = [python, "-c", f"import sys; sys.path.insert(0, {str(code)!r}); import {', '.join(names)}"]
        reading = [*check, "--source", str(code), "--python", python]
        imported, checked, read = side_by_side(*(partial(run, each) for each in (importing, check, reading)))
        work = f"reading 200 tasks in 20 files for Flyte {major}, without check itself, against importing them"
        yield at_most(work, read - checked, imported, 1.5)


def placing(_: Path) -> Iterator[Figure]:
    assessment, rng = assessed(random_fleet(0, "gke", 1, pools=40)), random.Random(0)
    installation = assessment.plan.installation
    placer = Placer(installation)
    drawn = (random_task(rng, assessment) for _ in range(700))
    tasks = [task for task in drawn if placer.place(task).pod][:500]

    def by_model() -> None:
        fresh = Placer(installation)
        for task in tasks:
            fresh.place(task)

    with control_plane(ensure_programs(PROGRAMS)) as plane:
        cluster = Cluster(plane)
        cluster.load([node for nodes in installation.pools.values() for node in nodes], installation.manifests)
        pods = [placer.place(task).pod or {} for task in tasks]
        model, real = side_by_side(by_model, partial(cluster.ask, pods), rounds=3)
    measured = f"{real / model:.0f} times faster ({model:.3f} s against {real:.1f} s)"
    yield Figure(
        f"placing {len(tasks)} tasks on 40 pools, against kube-scheduler",
        measured,
        "at least 20 times",
        real >= 20 * model,
    )


def previewing(folder: Path) -> Iterator[Figure]:
    project = Project(folder / "stand-in", random_fleet(0, "gke", 1, pools=40) | {"deploy": "all"})
    yield preview_against_bare_program(project, "on stand-in providers")


def previewing_for_real(folder: Path) -> Iterator[Figure]:
    """This needs pulumi-resource-kubernetes on PATH, so it runs only when it is named."""
    if shutil.which("pulumi-resource-kubernetes") is None:
        sys.exit("Put pulumi-resource-kubernetes on PATH. docs/end-to-end.md says where to get it.")
    data = merge_values(random_fleet(0, "gke", 1, pools=40), {"deploy": "pools", "cluster": {"context": "local"}})
    with control_plane(ensure_programs(PROGRAMS)) as plane:
        project = RealProject(folder / "real", plane)
        project.configure(data)
        yield preview_against_bare_program(project, "on the real Kubernetes provider")


def preview_against_bare_program(project: Any, where: str) -> Figure:
    """Deploy the fleet, then preview its state in turns with the fleet's program and with a bare one."""
    project.up()
    (project.root / "resources.json").write_text(json.dumps(project.resources(secrets=True)))
    # A refresh costs both the same, and would only flatter the ratio.
    settings = yaml.safe_load((project.root / "Pulumi.yaml").read_text())
    (project.root / "Pulumi.yaml").write_text(dump(settings | {"options": {}}))
    program = project.root / "__main__.py"

    def preview(text: str) -> None:
        program.write_text(text)
        if any(
            step.op in ("create", "delete") and not step.name.startswith("default") for step in project.preview().steps
        ):
            sys.exit("The two programs register different resources, so their times would mean nothing.")

    texts = program.read_text(), (ROOT / "scripts" / "bare_program.py").read_text()
    ours, theirs = side_by_side(*(partial(preview, text) for text in texts))
    return at_most(f"pulumi preview of 40 pools {where}, against a bare program", ours, theirs, PREVIEW_BUDGET)


def main() -> int:
    parts = {
        part.__name__: part
        for part in (
            checking,
            checking_karpenter,
            checking_taints,
            reading_source,
            placing,
            previewing,
            previewing_for_real,
        )
    }
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    all_met = True
    with exit_on_termination(), tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or list(parts)[:-1]:
            for figure in parts[name](Path(folder)):
                print(
                    f"{'ok  ' if figure.is_met else 'OVER'} {figure.work}: {figure.measured}; {figure.budget}",
                    flush=True,
                )
                all_met &= figure.is_met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
