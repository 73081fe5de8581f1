"""The profiles of a gallery's artists, held in memory and kept up with its changes."""

import threading
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from artunmasked.attribution.profiles import Profile, artist_profile
from artunmasked.attribution.ranking import Ranker
from artunmasked.attribution.recipe import Recipe
from artunmasked.attribution.styles import StyleEncoder
from artunmasked.devices import Device
from artunmasked.gallery import Gallery
from artunmasked.gallery.database import State
from artunmasked_sparse_ops.arrays import Integers


@dataclass(frozen=True)
class Artist:
    """An artist, with the work that shows each of their concepts most strongly."""

    name: str
    keys: Integers
    profile: Profile
    concepts: Integers  # ascending
    example_keys: Integers  # [concepts]
    example_boxes: Integers  # [concepts, 4]


@dataclass(frozen=True)
class Snapshot:
    """The artists at one state, in the order of their names, so that no result depends on the order of changes."""

    state: State
    artists: list[Artist]
    recipe: Recipe
    device: Device

    @cached_property
    def ranker(self) -> Ranker:
        return Ranker([artist.profile for artist in self.artists], self.recipe.rule, self.device)


class Roster:
    """Reads nothing until it is first asked. Threads may share it."""

    def __init__(self, gallery: Gallery, encoder: StyleEncoder, recipe: Recipe) -> None:
        self._gallery, self._encoder, self._recipe = gallery, encoder, recipe
        self._updating = threading.Lock()
        self._snapshot: Snapshot | None = None

    def current(self) -> Snapshot:
        """Count again the artists who have gained or lost works, and return them all."""
        with self._updating:
            old = self._snapshot
            changes = self._gallery.changes(since=old.state if old else None)
            if old is not None and changes.state == old.state:
                return old
            artists = {artist.name: artist for artist in old.artists} if old else {}
            touched = set(changes.gained)
            if removed := set(changes.removed.tolist()):
                touched |= {name for name, artist in artists.items() if not removed.isdisjoint(artist.keys.tolist())}
            for name in touched:
                artists.pop(name, None)
                if styles := self._gallery.styles(name, changes.state.revision):
                    artists[name] = self._count(name, styles)
            in_order = [artists[name] for name in sorted(artists)]
            self._snapshot = Snapshot(changes.state, in_order, self._recipe, self._gallery.device)
            return self._snapshot

    def _count(self, name: str, by_key: dict[int, bytes]) -> Artist:
        keys, styles = np.array(list(by_key)), self._encoder.read(b"".join(by_key.values()))
        # Tags are stored strongest first, so reading down the columns meets each concept's best example first.
        concepts, firsts = np.unique(styles["tags"].T, return_index=True)
        places, works = np.divmod(firsts, len(keys))
        profile = artist_profile(styles, self._recipe)
        return Artist(name, keys, profile, concepts, keys[works], styles["boxes"][works, places])
