"""A real PostgreSQL server on loopback, with a cluster of its own in a temporary folder."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg

PASSWORD = "p@ss/w:rd"
_QUOTED_PASSWORD = "p%40ss%2Fw%3Ard"


def programs():
    """Return the folder of the server's programs, which Debian keeps off the PATH; or None."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class Postgresql:
    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="postgresql-"))  # pytest's own folders are closed to other users
        self.data = self.folder / "data"
        self._user = "postgres" if os.geteuid() == 0 else None  # it will not run as root
        if self._user:
            shutil.chown(self.folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        (self.folder / "password").write_text(PASSWORD)
        self._run("initdb", "--username=tester", "--pwfile=password", "--auth=scram-sha-256", "-EUTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-c listen_addresses=127.0.0.1 -c unix_socket_directories= -p {self.port}"
        self._run("pg_ctl", "start", "--wait", "--log=log", "-o", options)

    def stop(self):
        """Stop as a crash does, without a checkpoint."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def new_database(self):
        """Return the URL of an empty database."""
        name = f"d{secrets.token_hex(4)}"
        sql(self._url("postgres"), f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, database):
        return f"postgresql://tester:{_QUOTED_PASSWORD}@127.0.0.1:{self.port}/{database}"

    def _run(self, program, *arguments):
        command = [programs() / program, *arguments, "-D", self.data]
        if self._user:
            # Not subprocess's `user`: that takes a real fork, which can crash while gRPC's threads are busy.
            command = ["setpriv", f"--reuid={self._user}", f"--regid={self._user}", "--init-groups", *command]
        subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)


def sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None
