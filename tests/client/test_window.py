from concurrent.futures import Future

from artunmasked_client import Upload
from artunmasked_client.window import Window


def window(**bounds):
    return Window(lambda _: Future(), **{"most": 100, "most_bytes": 100} | bounds)


def test_it_is_bounded_in_number():
    calls = window(most=2)
    assert [calls.admit(Upload(b"x")) for _ in range(3)] == [True, True, False]
    calls.pop()
    assert calls.admit(Upload(b"x"))


def test_it_is_bounded_in_bytes_without_reading_files(tmp_path):
    (tmp_path / "a").write_bytes(bytes(60))
    calls = window()
    uploads = [Upload(tmp_path / "a"), Upload(tmp_path / "a"), Upload(tmp_path / "missing"), Upload(bytes(40))]
    assert [calls.admit(upload) for upload in uploads] == [True, False, True, True]


def test_an_upload_larger_than_the_window_goes_alone():
    calls = window()
    assert [calls.admit(Upload(image)) for image in (bytes(500), b"x")] == [True, False]


def test_a_finished_call_is_handed_over_before_more_are_started():
    calls = window()
    calls.admit(Upload(b"x"))
    calls.oldest.set_result(None)
    assert not calls.admit(Upload(b"x"))


def test_leaving_cancels_the_rest():
    with window() as calls:
        calls.admit(Upload(b"x"))
        call = calls.oldest
    assert call.cancelled()
