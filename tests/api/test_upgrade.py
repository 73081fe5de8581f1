from artunmasked import load_encoder
from artunmasked.gallery import Gallery, NewWork, index_works, rebuild
from gallery.toy import ToyEncoder


def test_a_server_goes_on_beside_a_newer_bundle_and_finds_what_that_enrols(live, remote, client, bundle, new_work):
    with Gallery.open(live.gallery_url) as gallery:
        rebuild(gallery, ToyEncoder("newer"))
        try:
            list(index_works(gallery, ToyEncoder("newer"), [NewWork("new", "zoë", new_work)]))
            assert [match.work for match in client.screen(new_work).matches] == ["new"]
            list(index_works(gallery, ToyEncoder("newer"), [NewWork("another", "yan", new_work)]))
            assert "yan" in [each.artist for each in client.attribute(new_work).artists]
        finally:
            rebuild(gallery, load_encoder(bundle), drop_others=True)
