from artunmasked import Screener
from artunmasked.intake.prepare import prepare
from artunmasked.serving.parcel import Parcel, pack, unpack
from provenance.files import PARAMETERS, png


def test_a_declaration_reaches_the_result_and_its_prompt_does_not(bundle):
    with Screener(bundle=bundle, engine="onnxruntime-fp32") as screener:
        plain, declared = screener.screen(png({})), screener.screen(png({"parameters": PARAMETERS}))
    assert (plain.verdict, plain.ai.basis, plain.ai.provenance) == ("uncertain", "pixels", [])
    assert (declared.verdict, declared.ai.basis, declared.ai.reason) == ("ai_generated", "metadata", None)
    assert declared.ai.probability == plain.ai.probability
    assert "secret" not in repr(declared)


def test_declarations_travel_from_the_servers_intake(bundle):
    geometry = bundle.manifest.geometry
    upload = prepare(png({"parameters": PARAMETERS}), geometry)
    parcel = unpack(pack(Parcel(source=None, uploader=None, upload=upload)), geometry)
    assert parcel.upload.provenance == upload.provenance != []
