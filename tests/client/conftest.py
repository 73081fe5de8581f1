"""A scripted stand-in for Triton, for the failures that a real one cannot be made to show on cue."""

import asyncio
import struct
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import msgspec
import pytest
from tritonclient.grpc import service_pb2, service_pb2_grpc

from artunmasked_client import AsyncClient, Client, Result, replicas


class ScriptedServer(service_pb2_grpc.GRPCInferenceServiceServicer):
    """Each call takes the next step of `script`: a (status, message) to fail with, or "hang". Then calls succeed."""

    def __init__(self):
        self.script = []
        self.calls = 0
        self.inputs = []
        self.ids = []
        self.is_ready = True
        self.hanging = threading.Event()
        self.abandoned = threading.Event()

    def ModelReady(self, request, context):
        return service_pb2.ModelReadyResponse(ready=self.is_ready)

    def ModelInfer(self, request, context):
        self.calls += 1
        self.ids.append(request.id)
        self.inputs.append(dict(zip((each.name for each in request.inputs), request.raw_input_contents, strict=True)))
        step = self.script.pop(0) if self.script else None
        if step == "hang":
            ended = threading.Event()
            context.add_callback(ended.set)
            self.hanging.set()
            if ended.wait(30):
                self.abandoned.set()
        elif step is not None:
            context.abort(grpc.StatusCode[step[0]], step[1])
        text = msgspec.json.encode(Result(source="", verdict="real"))
        response = service_pb2.ModelInferResponse(raw_output_contents=[struct.pack("<I", len(text)) + text])
        response.outputs.add(name="RESULT", datatype="BYTES", shape=[1, 1])
        return response


def running():
    servicer = ScriptedServer()
    server = grpc.server(ThreadPoolExecutor(4))
    service_pb2_grpc.add_GRPCInferenceServiceServicer_to_server(servicer, server)
    servicer.address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    yield servicer
    server.stop(0).wait()


scripted = pytest.fixture(running, name="scripted")
other = pytest.fixture(running, name="other")


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(replicas, "_FIRST_PAUSE", 0.001)
    monkeypatch.setattr(replicas, "_LONGEST_PAUSE", 0.008)


class Awaited:
    """`AsyncClient` behind the blocking client's methods, so that one test covers both."""

    def __init__(self, *args, **options):
        self._client = AsyncClient(*args, **options)

    def screen(self, *args, **options):
        return asyncio.run(self._client.screen(*args, **options))

    def screen_many(self, images, **options):
        async def collect():
            return [result async for result in self._client.screen_many(images, **options)]

        return asyncio.run(collect())

    def ready(self):
        return asyncio.run(self._client.ready())

    def close(self):
        asyncio.run(self._client.close())


@pytest.fixture(params=[Client, Awaited], ids=["blocking", "asyncio"])
def connect(request):
    clients = []

    def open_client(address, **options):
        clients.append(request.param(address, **options))
        return clients[-1]

    yield open_client
    for client in clients:
        client.close()
