"""A Fleet under Pulumi's mocks: no engine, so it is quick enough for many declarations."""

import asyncio
import contextvars
from dataclasses import dataclass, field

import pulumi
from google.protobuf.json_format import MessageToDict
from pulumi.runtime import mocks
from pulumi.runtime.proto import engine_pb2
from pulumi.runtime.stack import run_pulumi_func

from flyte_fleet import Fleet
from tests.support import cloud_rules
from tests.support.fake_cloud import POOL_TYPES, pool_name
from tests.support.stand_in import revealed


@dataclass(frozen=True)
class Registered:
    type: str
    name: str
    # With each secret still in its wrapper.
    raw_inputs: dict
    # The request as the engine would get it, for the resource's options.
    request: object

    @property
    def inputs(self):
        return revealed(self.raw_inputs)


@dataclass
class Mocked:
    resources: list = field(default_factory=list)
    warnings: list = field(default_factory=list)
    fleet: Fleet = None

    def of_type(self, type_):
        return [resource for resource in self.resources if resource.type == type_]

    def one(self, type_):
        (resource,) = self.of_type(type_)
        return resource

    @property
    def pools(self):
        return {pool_name(each.type, each.inputs): each for each in self.resources if each.type in POOL_TYPES}


class _Cloud(pulumi.runtime.Mocks):
    def new_resource(self, args):
        serial = f"{abs(hash(args.name)):017x}"[:17]
        is_named = args.custom and not args.typ.startswith("pulumi:")
        computed = cloud_rules.computed(args.typ, args.inputs, serial) if is_named else {}
        return f"lt-{serial}", args.inputs | computed

    def call(self, args):
        return cloud_rules.answer(args.token, revealed(args.args)) if not args.token.startswith("pulumi:") else {}


class _Monitor(mocks.MockMonitor):
    def __init__(self, record):
        super().__init__(_Cloud())
        self.record = record

    def RegisterResource(self, request):
        if request.type != "pulumi:pulumi:Stack":
            self.record.resources.append(Registered(request.type, request.name, MessageToDict(request.object), request))
        return super().RegisterResource(request)


def run_mocked(args=None, config=None, secret_keys=(), record=None):
    """`args` may be a function, so that it can make Outputs. Pass `record` to see what came before an error."""
    record = record or Mocked()

    def program():
        record.fleet = Fleet("fleet", args() if callable(args) else args)

    def log(request):
        if request.severity == engine_pb2.WARNING:
            record.warnings.append(request.message)

    async def run():
        monitor = _Monitor(record)
        pulumi.runtime.settings.reset_options()
        pulumi.runtime.settings.set_root_resource(None)
        pulumi.runtime.set_mocks(monitor.mocks, stack="mocked", preview=False, monitor=monitor)
        pulumi.runtime.set_all_config(config or {}, list(secret_keys))
        pulumi.runtime.settings.get_engine().Log = log
        await run_pulumi_func(program)

    contextvars.Context().run(asyncio.run, run())
    return record
