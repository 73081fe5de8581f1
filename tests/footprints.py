"""The processes and files of a running server."""

import contextlib
from pathlib import Path

import psutil


class Footprint:
    """Everything that a server has made, as it is now."""

    def __init__(self, pid):
        self.processes = psutil.Process(pid).children(recursive=True)
        self.triton = next(process for process in self.processes if process.name() == "tritonserver")
        self.folder = Path(self.option("--model-repository")).parent
        assert self.files() > {self.folder}

    def option(self, name):
        return next(word.partition("=")[2] for word in self.triton.cmdline() if word.startswith(name))

    def worker(self, model):
        return next(process for process in self.triton.children() if f"/{model}/" in process.cmdline()[1])

    def files(self):
        return {*Path("/dev/shm").glob(f"{self.folder.name}*"), *self.folder.parent.glob(self.folder.name)}

    def left(self):
        alive = []
        for process in self.processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    alive.append(process)
        return [*alive, *self.files()]
