"""Read and write files on a disk or in S3. A place is an absolute path, or an `s3://bucket/key` address."""

import os
import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from artunmasked_client import ArtUnmaskedError, ImageError, Upload
from artunmasked_client.uploads import check_size

_S3 = "s3://"
_CONNECTIONS = 32
# What is wrong with one object. Anything else, such as expired credentials, would fail every row alike.
_ABOUT_THE_OBJECT = {"NoSuchKey", "NoSuchBucket", "AccessDenied", "InvalidObjectState", "KeyTooLongError", "invalid"}


class StorageError(ArtUnmaskedError):
    """A place cannot be read or written. `code` is the store's own, if it gave one."""

    def __init__(self, message: str, code: str = "storage") -> None:
        super().__init__(message)
        self.code = code


def is_s3(place: str) -> bool:
    return place[: len(_S3)].lower() == _S3


def absolute(place: str) -> str:
    return place if is_s3(place) else str(Path(place).absolute())


def below(folder: str, name: str) -> str:
    return f"{folder.rstrip('/')}/{name}"


@dataclass(frozen=True)
class S3Upload(Upload):
    """An upload whose `image` is an object's address."""

    def read(self) -> bytes:
        try:
            with _body(str(self.image)) as (size, body):
                check_size(size)
                return bytes(body.read())
        except StorageError as error:
            if error.code in _ABOUT_THE_OBJECT:
                raise ImageError("unreadable", str(error)) from error
            raise


def chunks(place: str) -> Iterator[bytes]:
    """Yield a file's bytes, a megabyte at a time."""
    if is_s3(place):
        with _body(place) as (_, body):
            yield from body.iter_chunks(2**20)
    else:
        with _explained("read", place), Path(place).open("rb") as file:
            yield from iter(lambda: file.read(2**20), b"")


def read(place: str) -> bytes:
    return b"".join(chunks(place))


def write(place: str, data: bytes) -> None:
    """Replace a file whole or not at all."""
    if is_s3(place):
        with _calling_s3("write", place) as s3:
            s3.put_object(**_address(place), Body=data)
        return
    path = Path(place)
    staging = path.with_name(f".{secrets.token_hex(8)}.tmp")  # readers of Parquet folders pass over a leading dot
    with _explained("write", place):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with staging.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            staging.replace(path)
        finally:
            staging.unlink(missing_ok=True)


def names_in(folder: str) -> Iterator[str]:
    """Yield the names of the files directly in a folder, which need not exist."""
    if is_s3(folder):
        yield from (name for name, _ in objects_below(folder, Delimiter="/"))
    else:
        with _explained("read", folder):
            if Path(folder).exists():
                yield from (path.name for path in Path(folder).iterdir() if not path.is_dir())


def objects_below(folder: str, **options: str) -> Iterator[tuple[str, str]]:
    """Yield each object's key after a prefix, and its address, in the order of the keys and a page at a time."""
    prefix = below(folder, "")
    bucket, key = _address(prefix).values()
    with _calling_s3("list", folder) as s3:
        for page in s3.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=key, **options):
            names = (each["Key"][len(key) :] for each in page.get("Contents", ()) if not each["Key"].endswith("/"))
            yield from ((name, prefix + name) for name in names)


def is_object(place: str) -> bool:
    bucket, key = _address(place).values()
    if not key or key.endswith("/"):
        return False
    with _calling_s3("list", place) as s3:
        first = s3.list_objects_v2(Bucket=bucket, Prefix=key, MaxKeys=1).get("Contents", ())
        return any(each["Key"] == key for each in first)


def _address(place: str) -> dict[str, str]:
    bucket, _, key = place[len(_S3) :].partition("/")  # not as a URL: a key may hold ? and #
    return {"Bucket": bucket, "Key": key}


@contextmanager
def _body(place: str) -> Iterator[tuple[int, Any]]:
    with _calling_s3("read", place) as s3:
        answer = s3.get_object(**_address(place))
        with closing(answer["Body"]) as body:
            yield answer["ContentLength"], body


@cache
def _client() -> Any:
    import boto3
    from botocore.config import Config

    # Short of credentials, boto3 would otherwise ask a cloud's metadata address for them, on any machine.
    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    config = Config(max_pool_connections=_CONNECTIONS, retries={"mode": "standard"})
    return boto3.Session().client("s3", config=config)


@contextmanager
def _calling_s3(doing: str, place: str) -> Iterator[Any]:
    from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, ParamValidationError

    failed = f"cannot {doing} {place}"
    try:
        yield _client()
    except ClientError as error:
        cause = error.response["Error"]
        raise StorageError(f"{failed}: {cause.get('Message')}", cause.get("Code", "storage")) from error
    except ParamValidationError as error:
        raise StorageError(f"{failed}: an address is s3://BUCKET/KEY", "invalid") from error
    except NoCredentialsError as error:
        advice = "set AWS_PROFILE or AWS_ACCESS_KEY_ID, or for an instance's role AWS_EC2_METADATA_DISABLED=false"
        raise StorageError(f"{failed} without credentials: {advice}") from error
    except BotoCoreError as error:
        raise StorageError(f"{failed}: {error}") from error


@contextmanager
def _explained(doing: str, place: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"cannot {doing} {place}: {error.strerror}") from error
