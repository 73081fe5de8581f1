"""Screening in process."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from artunmasked.attribution.attributor import Attributor
from artunmasked.bundle import Bundle
from artunmasked.case import Case
from artunmasked.decision import Decider
from artunmasked.default_bundle import find_bundle
from artunmasked.devices import Device, check_device
from artunmasked.gallery import Gallery
from artunmasked.intake.prepare import prepare
from artunmasked.locations import Location
from artunmasked.matching.encoder import WorkEncoder
from artunmasked.policy import Policy
from artunmasked.policy_file import policy_in_force
from artunmasked.runtime.engines import load_network, load_networks
from artunmasked.runtime.network import CLIP, EMBEDDER, TILE_ENCODER
from artunmasked.runtime.rows import image_workers, usable_cores
from artunmasked.runtime.tuning import choose_engines
from artunmasked_client import Attribution, ImageError, RequestError, Result, Upload
from artunmasked_client.inquiries import Inquirer, Inquiry
from artunmasked_client.portfolio import Portfolio, Styled, as_set, skipped
from artunmasked_client.uploads import MAX_BYTES, Image, as_upload
from artunmasked_client.window import Outcome, Window, in_order

if TYPE_CHECKING:
    from artunmasked.evidence.examiner import Examiner
    from artunmasked.evidence.semantic import Captioner


def load_encoder(
    bundle: Bundle | Path | str | None = None, *, engine: str = "auto", device: Device = "cpu"
) -> WorkEncoder:
    """Return the encoder that indexes works for a bundle."""
    check_device(device)
    bundle = find_bundle(bundle)
    engines = choose_engines(bundle, engine, device)
    networks = {name: load_network(bundle, name, engines[name]) for name in (EMBEDDER, CLIP) if name in engines}
    return WorkEncoder.of(bundle, networks)


class Screener(Inquirer):
    """Screens uploads against a gallery, or without one for AI generation alone. Safe to share between threads.

    `policy` is a policy file, `published` or the thresholds themselves. By default they are the bundle's. With the
    device `cuda`, the networks, the search and the kernels run on a GPU, or `DeviceError` is raised. A `captioner` adds
    captions to comparisons.
    """

    def __init__(
        self,
        gallery: Location | None = None,
        bundle: Bundle | Path | str | None = None,
        *,
        policy: Policy | Path | str | None = None,
        engine: str = "auto",
        device: Device = "cpu",
        captioner: "Captioner | None" = None,
    ) -> None:
        check_device(device)  # first, since the bundle may take minutes to build
        self.bundle = find_bundle(bundle)
        self.policy = policy_in_force(policy, self.bundle, gallery)
        self._captioner = captioner
        self._gallery = None
        if gallery is not None:
            self._gallery = Gallery.open(gallery, fingerprint=self.bundle.manifest.fingerprint, device=device)
        self.engines = choose_engines(self.bundle, engine, device)
        self._networks = load_networks(self.bundle, self.engines)
        self._decider = Decider(self.bundle, self._networks, self._gallery, self.policy)
        self._helpers = ThreadPoolExecutor(usable_cores(), thread_name_prefix="embed")
        # After each small product, numpy's BLAS threads spin on the cores that the networks need.
        self._blas = threadpool_limits(1, "blas")

    def screen(self, image: Image | Upload, *, uploader: str | None = None, heat_maps: bool = False) -> Result:
        """Screen one image, given as bytes or a path. Raises `ImageError` if it cannot be read."""
        request = as_upload(image, uploader=uploader, heat_maps=heat_maps)
        upload = prepare(request.read(), self.bundle.manifest.geometry)
        embedding = self._helpers.submit(self._networks[EMBEDDER], {"pixels": upload.square[None]})
        tile = self._networks[TILE_ENCODER]({"pixels": upload.tiles[:1]})
        embedded = embedding.result()
        case = Case(
            source=request.name,
            uploader=request.uploader,
            upload=upload,
            embedding=embedded["embedding"][0],
            patches=embedded["patches"][0],
            first_tile=tile["features"][0],
            heat_maps=request.heat_maps,
            shortlist=request.shortlist,
            licensed=request.licensed,
        )
        return self._decider.decide([case])[0]

    def screen_many(self, images: Iterable[Image | Upload], *, heat_maps: bool = False) -> Iterator[Result]:
        """Yield a result for each image, in order, reading only a little ahead. A bad image yields an error result."""
        yield from _in_parallel(self._screen_or_report, images, heat_maps=heat_maps)

    def attribute(self, images: Image | Upload | Iterable[Image | Upload]) -> Attribution:
        """Say whose style a set of images is in. Bad images are skipped, and listed."""
        attributor = self._attributor
        portfolio = Portfolio(_in_parallel(self._style, as_set(images)))
        return portfolio.complete(attributor.attribute(portfolio.styles))

    def close(self) -> None:
        """Release the gallery and the threads."""
        self._helpers.shutdown()
        self._blas.restore_original_limits()
        if self._gallery is not None:
            self._gallery.close()

    def __enter__(self) -> "Screener":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _screen_or_report(self, upload: Upload) -> Result:
        try:
            return self.screen(upload)
        except ImageError as error:
            return upload.failed(error)

    @cached_property
    def _attributor(self) -> Attributor:
        if self._gallery is None:
            raise RequestError("there are no artists to attribute to: give the screener a gallery")
        return Attributor(self.bundle, self._networks, self._gallery, published=self.policy.published is not None)

    @cached_property
    def _examiner(self) -> "Examiner":
        from artunmasked.evidence.examiner import Examiner  # screening alone needs none of its libraries

        return Examiner(self.bundle, self._networks, self._gallery, self.policy, self.engines, self._captioner)

    def _ask(self, inquiry: Inquiry) -> object:
        return self._examiner.answer(inquiry)

    def _style(self, request: Upload) -> Styled:
        try:
            upload = prepare(request.read(), self.bundle.manifest.geometry)
            embedded = self._networks[EMBEDDER]({"pixels": upload.square[None]})
            return self._attributor.encoder.describe_upload(upload, embedded["embedding"][0], embedded["patches"][0])
        except ImageError as error:
            return skipped(request, error)


def _in_parallel(
    work: Callable[[Upload], Outcome], images: Iterable[Image | Upload], *, heat_maps: bool = False
) -> Iterator[Outcome]:
    workers = image_workers()
    with ThreadPoolExecutor(workers, thread_name_prefix="screen") as pool:
        window = Window(lambda one: pool.submit(work, one), most=4 * workers, most_bytes=MAX_BYTES)
        yield from in_order(window, images, heat_maps=heat_maps)
