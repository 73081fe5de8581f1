"""What the workers of one Triton are doing, as they report it."""

import math
import time
from collections import Counter

from artunmasked.gallery.errors import GalleryError, OfflineError
from artunmasked.serving.events import Answered, Began, Ended, Event, Screened
from artunmasked.serving.monitor import Monitor


class Activity:
    """One thread feeds it events, and others read it."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self.batches: dict[int, Began] = {}  # those in hand, by the worker's pid
        self.begun = Counter[str]()  # batches, by model
        self.heard_at = time.monotonic()
        self.screened_at = -math.inf
        self.gallery_fails = False

    def note(self, event: Event) -> None:
        self.heard_at = time.monotonic()
        match event:
            case Began():
                self.batches[event.pid] = event
                self.begun[event.model] += 1
            case Ended():
                began = self.batches.pop(event.pid)
                self._monitor.batch(began, event.at - began.at)
            case Answered():
                # One damaged work fails the uploads that are near it. If the probe fails too, all will.
                damaged = event.error == GalleryError.code and event.request == self._monitor.probe
                if event.model == "decide" and (damaged or event.error == OfflineError.code):
                    self.gallery_fails = True
                self._monitor.answered(event)
            case Screened():
                self.screened_at, self.gallery_fails = self.heard_at, False
                self._monitor.screened(event)
