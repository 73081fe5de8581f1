"""Calls to the HTTP API with nothing of our own client in the way."""

from dataclasses import dataclass
from pathlib import Path

import urllib3

READ, WRITE = "read-0123456789abcdef", "write-0123456789abcdef"


@dataclass
class Http:
    pool: urllib3.PoolManager
    url: str

    def __call__(self, method, path, *form, token=WRITE, headers=(), **options):
        """`form` is pairs of a name and text, or a path to send as a file."""
        headers = dict(headers) | ({"Authorization": f"Bearer {token}"} if token else {})
        if form:
            options["fields"] = [(name, _part(value)) for name, value in form]
        return self.pool.request(method, self.url + path, headers=headers, **options)


def _part(value):
    return (value.name, value.read_bytes()) if isinstance(value, Path) else value


def refusal(response):
    error = response.json()["error"]
    return response.status, error["code"], error["message"]
