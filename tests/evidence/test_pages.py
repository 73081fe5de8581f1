"""The pages, in headless Chromium."""

import hashlib
import io
import os
import shutil

import msgspec
import pytest
from PIL import Image, PngImagePlugin
from playwright.sync_api import sync_playwright

from artunmasked.cli import main
from artunmasked.evidence.pages.batch import BatchReport
from artunmasked.policy import ErrorRate
from artunmasked_client import AiAssessment, Result, Upload

MARKUP = "<b id=injected>\"'&amp;</title></script><!--<script>document.title='ran'{{ 7 * 7 }}"


@pytest.fixture(scope="module")
def browser():
    if (program := shutil.which("chromium")) is None and not os.environ.get("CI"):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def show(browser, tmp_path):
    """Open a page from a file. It may ask for nothing else, and the browser may find no fault with it."""
    page, faults, file = browser.new_page(offline=True), [], tmp_path / "page.html"
    page.on("request", lambda request: request.url == file.as_uri() or faults.append(request.url))
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))

    def show(html):
        file.write_text(html, encoding="utf-8")
        page.goto(file.as_uri())
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.locator("#injected").count() == 0
        return page

    yield show
    page.close()
    assert faults == []


def column(page, number):
    return page.locator(f"tbody td:nth-child({number})").all_inner_texts()


def test_the_dossier_shows_the_evidence_and_fits_a_phone_and_a_printer(show, dossier):
    page, found = show(dossier.page), dossier.comparison
    assert page.inner_text("#band") == "Probable derivation"
    assert page.inner_text("#rationale") == found.rationale
    assert page.locator("#metrics tbody tr").count() == len(found.metrics)
    assert page.locator("#probes img").count() == len(found.probes)
    assert page.locator("svg polygon").count() == 2 * 36
    assert page.inner_text("#words").count("Not used") == 2
    text = page.inner_text("body").lower()
    assert not any(word in text for word in ("plagiar", "guilt", "stole", "infring", "theft"))
    assert dossier.manifest.inputs["upload"] in text
    assert 2 <= page.pdf(format="A4").count(b"/Type /Page\n") <= 4
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_names_in_a_dossier_stay_text(show, screener, uploads, paintings):
    pair = uploads / "new-abstract.jpg", paintings / "abstract-studio/1.jpg"
    page = show(screener.dossier(*(Upload(path, source=MARKUP) for path in pair)).page)
    assert page.locator("figcaption bdi").all_inner_texts() == [MARKUP, MARKUP]
    assert page.title() == f"Dossier: {MARKUP}"
    assert "None was run" in page.inner_text("body")


def test_an_ai_verdict_has_its_provenance_tiles_and_error_rate(show, bundle, inquirer, repainted):
    metadata, upload = PngImagePlugin.PngInfo(), io.BytesIO()
    metadata.add_text("parameters", "hills\nSteps: 20, Sampler: Euler a, CFG scale: 7, Seed: 1, Size: 640x480")
    Image.open(repainted[0]).save(upload, "PNG", pnginfo=metadata)
    for shift, expected in ((0, "2 in 400"), (0.01, "has not been measured")):
        rate = ErrorRate(ai_from=bundle.manifest.policy.detection.ai_from - shift, accused=2, humans=400, images=MARKUP)
        policy = msgspec.structs.replace(bundle.manifest.policy, error_rate=rate)
        dossier = inquirer(policy=policy).dossier(upload.getvalue())
        page = show(dossier.page)
        assert expected in page.inner_text("#error-rate")
    assert "Appears generated" in page.inner_text("#origin")
    assert "generated" in page.inner_text("#provenance")
    assert page.locator("#origin img").count() == len(dossier.origin.tile_scores)


def test_the_batch_report_sets_thumbnails_beside_their_matches(show, bundle, gallery_path, uploads, tmp_path):
    folder = shutil.copytree(uploads, tmp_path / "uploads")
    (folder / "broken.jpg").write_text("not an image")
    (folder / "list.csv").write_text('path,id\nnew-abstract.jpg,"{}"'.format(MARKUP.replace('"', '""')))
    options = "--manifest", folder / "list.csv", "--gallery", gallery_path, "--bundle", bundle.folder
    with pytest.raises(SystemExit, match="1"):
        main(list(map(str, ["screen", folder, *options, "--report", folder / "report.html"])))
    page = show((folder / "report.html").read_text(encoding="utf-8"))
    assert (column(page, 1)[:3], column(page, 1)[-1]) == (["copy", "copy", "imitation"], "error")
    assert [row.locator("img").count() for row in page.locator("tbody tr").all()] == [2, 2, 2, 1, 1, 0]
    assert MARKUP in page.locator("tbody bdi").all_inner_texts()
    page.get_by_label("copy").uncheck()
    assert "copy" not in column(page, 1)
    page.get_by_label("Search").fill("LANDSCAPE-STUDIO")
    assert column(page, 5) == ["landscape-studio/2.jpg"]


def test_a_report_of_100000_uploads_draws_a_page_of_them_and_sorts_them_all(show, repainted):
    report, upload, count = BatchReport(thumbnails=2), Upload(repainted[0]), 100_000
    digest = hashlib.sha256(upload.read()).hexdigest()
    for number in range(count):
        ai = AiAssessment(label="human", probability=number * 7919 % count / count)
        verdict = "real" if number % 1000 else "ai_generated"
        report.add(upload, Result(source=f"upload-{number}.jpg", sha256=digest, verdict=verdict, ai=ai))
    page = show(report.page(picture_of=None))
    assert (page.inner_text("#place"), page.locator("tbody img").count()) == ("1 to 100 of 100,000", 2)
    assert set(column(page, 1)) == {"ai generated"}
    for first in ("upload-0.jpg", "upload-99999.jpg"):
        page.click("th:has-text('Upload')")
        assert column(page, 2)[0].strip() == first
    page.click("#next")
    assert column(page, 2)[0].strip() == "upload-99899.jpg"
    page.get_by_label("real").uncheck()
    assert (page.inner_text("#place"), page.is_disabled("#next")) == ("1 to 100 of 100", True)
