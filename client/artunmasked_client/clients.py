"""The two clients: the same calls, awaited on the caller's event loop or waited for from a private one."""

import asyncio
import os
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Generator, Iterable
from contextlib import aclosing
from functools import partial
from typing import Any, cast

from artunmasked_client.addresses import READ_VARIABLE, Addresses, CaFile, Credentials
from artunmasked_client.attributions import Attribution
from artunmasked_client.background import BackgroundLoop
from artunmasked_client.caller import Caller
from artunmasked_client.comparisons import Comparison, Dossier
from artunmasked_client.inquiries import CANDIDATES, GalleryWork, Inquirer, Inquiry, Reference
from artunmasked_client.portfolio import Portfolio, as_set
from artunmasked_client.protocol import DEFAULT_PORT
from artunmasked_client.results import Result
from artunmasked_client.uploads import Image, Upload, as_upload
from artunmasked_client.window import Outcome, Pending, Window, in_order

_WINDOW = 32
_BACKGROUND_WINDOW = 8  # as many as a server lets wait, so that a backfill alone is never refused


class _Base:
    def __init__(
        self,
        address: Addresses = f"127.0.0.1:{DEFAULT_PORT}",
        *,
        token: str | None = None,
        ca: CaFile | None = None,
        timeout: float = 120.0,
        retries: int = 5,
        window: int | None = None,
        window_bytes: int = 64 * 2**20,
        background: bool = False,
    ) -> None:
        """Connect on first use to `HOST:PORT` or `tls://HOST:PORT`, or to several replicas.

        `token` is the read token: by default `ARTUNMASKED_READ_TOKEN`, or else `ARTUNMASKED_TOKEN`. `ca` is a file
        of certificates to trust: by default `ARTUNMASKED_CA`.
        `timeout` is the seconds allowed for one upload, its retries included. `retries` is how often to try an
        unreachable server again. `screen_many` keeps at most `window` uploads and `window_bytes` in flight.
        A `background` client gives way to others: it is served only while few uploads wait, and waits until then.
        """
        if window is None:
            window = _BACKGROUND_WINDOW if background else _WINDOW
        if window < 1 or window_bytes < 1:
            raise ValueError("window and window_bytes must be at least 1")
        credentials = Credentials.find(os.environ.get(READ_VARIABLE) if token is None else token, ca)
        self._caller = Caller(address, credentials, timeout=timeout, retries=retries, background=background)
        self._most, self._most_bytes = window, window_bytes
        self._loop = BackgroundLoop()  # idle unless the blocking client uses it

    def _window(self, start: Callable[[Upload], Pending]) -> Window[Pending]:
        return Window(start, most=self._most, most_bytes=self._most_bytes)


class AsyncClient(_Base):
    """Screens images on a server, from asyncio."""

    async def screen(
        self,
        image: Image | Upload,
        *,
        uploader: str | None = None,
        heat_maps: bool = False,
        timeout: float | None = None,
    ) -> Result:
        """Screen an image's bytes or path. Raises `ImageError` or `ServerError`."""
        return await self._caller.screen(as_upload(image, uploader=uploader, heat_maps=heat_maps), timeout)

    async def screen_many(
        self, images: Iterable[Image | Upload] | AsyncIterable[Image | Upload], *, heat_maps: bool = False
    ) -> AsyncGenerator[Result, None]:
        """Yield a result for each image, in order. One that fails has the verdict `error`.

        Raises `UnreachableError` if the server cannot be reached.
        """
        window = self._window(lambda upload: asyncio.create_task(self._caller.screen_or_report(upload)))
        async with aclosing(_in_order(window, _uploads(images, heat_maps))) as results:
            async for result in results:
                yield result

    async def attribute(
        self, images: Image | Upload | Iterable[Image | Upload] | AsyncIterable[Image | Upload]
    ) -> Attribution:
        """Say whose style a set of images is in. Bad images are skipped, and listed. Raises `ServerError`."""
        window, portfolio = self._window(lambda upload: asyncio.create_task(self._caller.style(upload))), Portfolio()
        async with aclosing(_in_order(window, _uploads(as_set(images)))) as styles:
            async for style in styles:
                portfolio.add(style)
        return await self._caller.attribute(portfolio)

    async def compare(
        self, upload: Image | Upload, reference: Reference, *, near_miss: Image | Upload | None = None
    ) -> Comparison:
        """As `Client.compare`."""
        return cast(Comparison, await self._ask(partial(Inquiry.of, "compare", upload, reference, near_miss)))

    async def compare_candidates(self, upload: Image | Upload, *, most: int = CANDIDATES) -> list[Comparison]:
        """As `Client.compare_candidates`."""
        return cast(list[Comparison], await self._ask(partial(Inquiry.of, "candidates", upload, most=most)))

    async def dossier(
        self, upload: Image | Upload, reference: Reference | None = None, *, near_miss: Image | Upload | None = None
    ) -> Dossier:
        """As `Client.dossier`."""
        return cast(Dossier, await self._ask(partial(Inquiry.of, "dossier", upload, reference, near_miss)))

    async def picture(self, work: str) -> bytes:
        """As `Client.picture`."""
        return cast(bytes, await self._ask(partial(Inquiry.of, "picture", reference=GalleryWork(work))))

    async def ready(self) -> bool:
        """Return whether the server answers, with the model loaded."""
        return await self._caller.ready()

    async def close(self) -> None:
        """Close the connection, which ends the calls in flight."""
        self._caller.close()

    async def _ask(self, read: Callable[[], Inquiry]) -> object:
        return await self._caller.ask(await asyncio.to_thread(read))

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class Client(_Base, Inquirer):
    """Screens images on a server. Threads may share one."""

    def screen(
        self,
        image: Image | Upload,
        *,
        uploader: str | None = None,
        heat_maps: bool = False,
        timeout: float | None = None,
    ) -> Result:
        """Screen an image's bytes or path. Raises `ImageError` or `ServerError`."""
        return self._loop.run(self._caller.screen(as_upload(image, uploader=uploader, heat_maps=heat_maps), timeout))

    def screen_many(
        self, images: Iterable[Image | Upload], *, heat_maps: bool = False
    ) -> Generator[Result, None, None]:
        """Yield a result for each image, in order. One that fails has the verdict `error`.

        Raises `UnreachableError` if the server cannot be reached.
        """
        window = self._window(lambda upload: self._loop.submit(self._caller.screen_or_report(upload)))
        yield from in_order(window, images, heat_maps=heat_maps)

    def attribute(self, images: Image | Upload | Iterable[Image | Upload]) -> Attribution:
        """Say whose style a set of images is in. Bad images are skipped, and listed. Raises `ServerError`."""
        window = self._window(lambda upload: self._loop.submit(self._caller.style(upload)))
        return self._loop.run(self._caller.attribute(Portfolio(in_order(window, as_set(images)))))

    def ready(self) -> bool:
        """Return whether the server answers, with the model loaded."""
        return self._loop.run(self._caller.ready())

    def close(self) -> None:
        """Close the connection, which ends the calls in flight."""
        self._caller.close()
        self._loop.close()

    def _ask(self, inquiry: Inquiry) -> object:
        return self._loop.run(self._caller.ask(inquiry))

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


async def _in_order(
    window: Window[asyncio.Task[Outcome]], uploads: AsyncGenerator[Upload, None]
) -> AsyncGenerator[Outcome, None]:
    arrival = asyncio.ensure_future(anext(uploads, None))
    try:
        with window:
            while True:
                # A source may stay quiet for long, and results must not wait for its next image.
                awaited: list[asyncio.Future[Any]] = [arrival, window.oldest] if window else [arrival]
                await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)
                if arrival.done() and (upload := arrival.result()) is not None and window.admit(upload):
                    arrival = asyncio.ensure_future(anext(uploads, None))
                elif window:
                    yield await window.pop()
                else:
                    return
    finally:
        arrival.cancel()


async def _uploads(
    images: Iterable[Image | Upload] | AsyncIterable[Image | Upload], heat_maps: bool = False
) -> AsyncGenerator[Upload, None]:
    if isinstance(images, AsyncIterable):
        async for image in images:
            yield as_upload(image, heat_maps=heat_maps)
    else:
        for image in images:
            yield as_upload(image, heat_maps=heat_maps)
