import json
import shutil

import pytest

from artunmasked.bundle import MANIFEST, Bundle, BundleError
from artunmasked.default_bundle import find_bundle


def test_a_folder_that_is_no_bundle_is_named(tmp_path):
    with pytest.raises(BundleError, match="is not a bundle"):
        Bundle.open(tmp_path)


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / MANIFEST).write_text(json.dumps({"format_version": 99}))
    with pytest.raises(BundleError, match=r"format 99.*upgrade"):
        Bundle.open(tmp_path)


def test_a_damaged_or_missing_file_is_refused(bundle, tmp_path):
    shutil.copy(bundle.folder / MANIFEST, tmp_path)
    (tmp_path / "aggregator.onnx").write_bytes(bundle.read("aggregator.onnx")[:-1] + b"x")
    with pytest.raises(BundleError, match=r"aggregator\.onnx .* is damaged"):
        Bundle.open(tmp_path).read("aggregator.onnx")
    with pytest.raises(BundleError, match=r"cannot read embedder\.onnx"):
        Bundle.open(tmp_path).read("embedder.onnx")


def test_a_cache_that_cannot_be_written_names_the_setting(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("ARTUNMASKED_CACHE", str(tmp_path / "file"))
    with pytest.raises(BundleError, match="set ARTUNMASKED_CACHE"):
        find_bundle()


def test_the_default_encoder_is_the_one_that_galleries_were_indexed_with(bundle):
    """Another fingerprint makes every user run `gallery rebuild`, which the changelog then has to say."""
    assert bundle.manifest.fingerprint == "98725a6afea3"
