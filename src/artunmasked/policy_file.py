"""Policy files: thresholds for one bundle, as JSON that `calibrate` writes and people may edit."""

import json
import secrets
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from artunmasked.bundle import Bundle
from artunmasked.locations import Location
from artunmasked.policy import MatchingPolicy, Policy, PublishedRules
from artunmasked_client import ArtUnmaskedError

FORMAT_VERSION = 1
PUBLISHED = "published"  # in place of a file's name: the paper's rules
_MAX_BYTES = 2**20


class PolicyError(ArtUnmaskedError):
    """A policy cannot be read, written or used with this bundle."""

    code = "policy"


class _FittedOn(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    version: str
    fingerprint: str

    @classmethod
    def of(cls, bundle: Bundle) -> "_FittedOn":
        return cls(version=bundle.manifest.version, fingerprint=bundle.manifest.fingerprint)


class _Header(msgspec.Struct, kw_only=True):
    format_version: int
    bundle: _FittedOn


class _Contents(_Header, kw_only=True, forbid_unknown_fields=True):
    policy: Policy
    notes: Any = None


def policy_in_force(policy: Policy | Path | str | None, bundle: Bundle, gallery: Location | None = None) -> Policy:
    """Return the checked thresholds that a caller means: its own, a file's, the paper's, or with None the bundle's.

    If the bundle calibrates itself, each threshold that is still the bundle's gives way to the gallery's.
    """
    chosen = start = bundle.manifest.policy
    if isinstance(policy, Policy):
        chosen = _checked(policy)
    elif str(policy) == PUBLISHED:
        chosen = msgspec.structs.replace(start, published=PublishedRules())
    elif policy is not None:
        chosen = read_policy(policy, bundle)
    if chosen.published and bundle.manifest.clip is None:
        raise PolicyError("the published rules need CLIP: give --bundle one from `artunmasked export --preset paper`")
    if chosen.published or gallery is None or not bundle.manifest.calibrates_itself:
        return chosen
    calibrated = msgspec.structs.replace(start, matching=_calibration_of(gallery, bundle))
    return _checked(_over(_plain(calibrated), _changes(_plain(start), _plain(chosen))))


def _calibration_of(location: Location, bundle: Bundle) -> MatchingPolicy:
    from artunmasked.calibration.stored import Calibration  # most servers' supervisors never load a gallery
    from artunmasked.gallery import Gallery

    with Gallery.open(location, fingerprint=bundle.manifest.fingerprint) as gallery:
        if calibration := Calibration.of(gallery, bundle.manifest.fingerprint):
            return calibration.matching
        name = gallery.database.name
    raise PolicyError(
        f"this bundle's thresholds are fitted on each gallery, and {name} has none yet: "
        f"run `artunmasked index` on it, or `artunmasked gallery calibrate {name}`"
    )


def read_policy(path: Path | str, bundle: Bundle) -> Policy:
    """Return a file's thresholds, with the bundle's for those that it leaves out, or raise `PolicyError`."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise ValueError(f"it is larger than {_MAX_BYTES // 2**20} MiB")
        written = json.loads(data, object_pairs_hook=_without_repeats)
        _check_header(msgspec.convert(written, _Header), bundle)
        return msgspec.convert(_over({"policy": _plain(bundle.manifest.policy)}, written), _Contents).policy
    except OSError as error:
        raise PolicyError(f"cannot read the policy file {path}: {error.strerror}") from error
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise PolicyError(f"the policy file {path} is not valid JSON: {error}") from error
    except (ValueError, msgspec.ValidationError) as error:
        raise PolicyError(f"cannot use the policy file {path}: {error}") from error


def write_policy(path: Path | str, bundle: Bundle, policy: Policy, notes: Mapping[str, object]) -> None:
    """Write a policy with notes on how it was fitted. An earlier file is replaced whole, or not at all."""
    contents = _Contents(
        format_version=FORMAT_VERSION, bundle=_FittedOn.of(bundle), policy=_checked(policy), notes=dict(notes)
    )
    text = json.dumps(_plain(contents), indent=2, ensure_ascii=False) + "\n"
    target = Path(path).resolve()
    staging = target.parent / f".{secrets.token_hex(8)}.tmp"
    try:
        try:
            staging.write_bytes(text.encode(errors="backslashreplace"))
            staging.replace(target)
        finally:
            staging.unlink(missing_ok=True)
    except OSError as error:
        raise PolicyError(f"cannot write the policy file {path}: {error.strerror}") from error


def _check_header(header: _Header, bundle: Bundle) -> None:
    if header.format_version != FORMAT_VERSION:
        raise ValueError(
            f"its `format_version` is {header.format_version}, and this release reads {FORMAT_VERSION}: "
            "upgrade ArtUnmasked, or run `artunmasked calibrate` again"
        )
    theirs, ours = header.bundle, _FittedOn.of(bundle)
    if theirs != ours:
        raise ValueError(
            f"it was fitted on the bundle {theirs.version} (encoder {theirs.fingerprint}), and this one is "
            f"{ours.version} (encoder {ours.fingerprint}): run `artunmasked calibrate` again"
        )


def _checked(policy: object) -> Policy:
    """Apply the ranges, which msgspec does when it converts a struct but not when one is constructed."""
    try:
        return msgspec.convert(_plain(policy), Policy)
    except msgspec.ValidationError as error:
        raise PolicyError(f"cannot use the policy: {error}") from error


def _plain(value: object) -> Any:
    return msgspec.to_builtins(value, enc_hook=lambda other: other.tolist() if hasattr(other, "tolist") else str(other))


def _over(defaults: object, given: object) -> object:
    if isinstance(defaults, dict) and isinstance(given, dict):
        return defaults | {key: _over(defaults.get(key), value) for key, value in given.items()}
    return given


def _changes(before: object, after: object) -> object:
    if isinstance(before, dict) and isinstance(after, dict):
        return {key: _changes(before.get(key), value) for key, value in after.items() if value != before.get(key)}
    return after


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """JSON would keep the last of two values, and hide an edit to the first."""
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"`{key}` is given more than once")
    return dict(pairs)
