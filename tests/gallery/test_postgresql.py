import pytest

from artunmasked.gallery import Gallery, GalleryError, check, copy, copying, rebuild, schema
from artunmasked.locations import for_child, split_password
from artunmasked_client import BusyError, Clearance
from gallery.toy import ToyEncoder, add, vector, work
from postgresql import sql


@pytest.fixture
def url(postgresql):
    return postgresql.new_database()


def contents(location):
    with Gallery.open(location) as gallery, gallery.database.reading() as connection:
        tables = [table for table in schema.tables.sorted_tables if table is not schema.state]
        state = gallery.database.state(connection)
        rows = [connection.execute(table.select().order_by(*table.primary_key)).all() for table in tables]
        return state.revision, state.encoders, rows


def test_a_gallery_in_use_is_copied_there_and_back(gallery, folder, url, tmp_path, monkeypatch):
    monkeypatch.setattr(copying, "_CHANGES_A_COMMIT", 2)
    rebuild(gallery, ToyEncoder("new"))
    gallery.clearances.add(Clearance(work="w002", sha256="ab" * 32))
    gallery.set_disabled("w003", True)

    def change_and_stop(_):
        add(gallery, work(8, id="w000"), work(1, metadata={"title": "Dawn"}), replace=True)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        copy(gallery, url, advance=change_and_stop)
    with pytest.raises(GalleryError, match="only partly copied"):
        Gallery.open(url)
    copy(gallery, url)
    assert contents(url) == contents(folder)

    gallery.remove(["w004"])
    gallery.set_disabled("w003", False)
    copy(gallery, url)
    with Gallery.open(url) as shared:
        copy(shared, tmp_path / "back")
        assert list(check(shared)) == []
    assert contents(tmp_path / "back") == contents(url) == contents(folder)


def test_a_copy_overwrites_nothing(gallery, folder, url):
    with pytest.raises(GalleryError, match="the same gallery"):
        copy(gallery, folder)
    copy(gallery, url)
    with Gallery.open(url) as shared:
        add(shared, work(9))
        add(gallery, work(8), work(7))
        with pytest.raises(GalleryError, match="since been changed"):
            copy(gallery, url)
        assert shared.find("w009")


def test_a_crash_loses_nothing_and_the_gallery_reconnects(postgresql, url):
    with Gallery.open(url, create=True) as gallery:
        add(gallery, work(1))
        postgresql.stop()
        try:
            with pytest.raises(BusyError, match="PostgreSQL is running"):
                gallery.refresh()
        finally:
            postgresql.start()
        assert gallery.search(vector(1), 1)[0].work == "w001"


def test_removal_and_compaction_leave_no_bytes_in_the_databases_files(postgresql, url):
    with Gallery.open(url, create=True) as gallery:
        add(gallery, *(work(seed, "secret-artist", id=f"secret-{seed}", metadata={"t": "secret-"}) for seed in (1, 2)))
        add(gallery, work(3))
        sql(url, "ANALYZE")
        blobs = (sql(url, f"SELECT data FROM artunmasked.{table} WHERE key = 1") for table in ("renditions", "vectors"))
        traces = [b"secret-", *(rows[0][0][-64:] for rows in blobs)]
        [(number,)] = sql(url, "SELECT oid FROM pg_database WHERE datname = current_database()")

        def on_disk():
            sql(url, "CHECKPOINT")
            files = [path.read_bytes() for path in (postgresql.data / "base" / str(number)).iterdir()]
            return [any(trace in data for data in files) for trace in traces]

        assert all(on_disk())
        gallery.remove_artist("secret-artist")
        gallery.database.compact()
        assert not any(on_disk())
        assert gallery.search(vector(3), 5)[0].work == "w003"


def test_a_platforms_own_tables_are_left_alone(url):
    sql(url, "CREATE TABLE works AS SELECT 'theirs' AS id")
    with pytest.raises(GalleryError, match="no gallery at"):
        Gallery.open(url)
    with Gallery.open(url, create=True) as gallery:
        add(gallery, work(1))
    assert sql(url, "SELECT id FROM works") == [("theirs",)]


def test_a_wrong_password_is_named_but_not_shown(url):
    with pytest.raises(GalleryError, match="password authentication failed") as refusal:
        Gallery.open(url.replace("p%40ss", "hunter2"))
    assert "hunter2" not in str(refusal.value)
    assert not isinstance(refusal.value, BusyError)


@pytest.mark.parametrize(
    ("given", "bare", "password"),
    [
        ("postgres://u:a%40b@h:1/d", "postgres://u@h:1/d", "a@b"),
        ("postgresql://u:a@b/c#?=@h/d?sslmode=require", "postgresql://u@h/d?sslmode=require", "a@b/c#?="),
        ("postgresql://h:1/d?password=a&user=u@x", "postgresql://h:1/d?user=u@x", "a"),
        ("postgresql://u@h:1/d", "postgresql://u@h:1/d", None),
    ],
)
def test_a_password_is_taken_out_of_a_url(given, bare, password):
    assert split_password(given) == (bare, password)
    assert for_child(given) == (bare, {"PGPASSWORD": password} if password else {})
