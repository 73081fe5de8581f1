"""Captions and the style lexicon. The BLIP is tiny and its weights are random, so its words mean nothing."""

import msgspec
import numpy as np
import pytest

from artunmasked.attribution.measured import MeasuredAttributes
from artunmasked.attribution.styles import StyleEncoder
from artunmasked.evidence.fusion import Term
from artunmasked.policy import Policy
from artunmasked_client import RequestError

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "painting", "artwork", "of", "large", "big", "red", "house"]
TINY = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    import torch
    import transformers

    torch.manual_seed(0)
    blip, sentences = tmp_path_factory.mktemp("blip"), tmp_path_factory.mktemp("sentences")
    (sentences / "vocab.txt").write_text("\n".join(WORDS))
    tokenizer = transformers.BertTokenizer.from_pretrained(sentences)
    transformers.BertModel(transformers.BertConfig(vocab_size=len(WORDS), **TINY)).save_pretrained(sentences)
    tokenizer.save_pretrained(sentences)
    text = {"vocab_size": len(WORDS), "bos_token_id": 2, "sep_token_id": 3, "eos_token_id": 3, "initializer_range": 1.0}
    vision = {"image_size": 32, "patch_size": 8, "initializer_range": 1.0}
    config = transformers.BlipConfig(text_config=TINY | text, vision_config=TINY | vision, initializer_range=1.0)
    network = transformers.BlipForConditionalGeneration(config)
    network.text_decoder.cls.predictions.decoder.bias.data[:5] = -100  # words only
    network.save_pretrained(blip)
    images = transformers.BlipImageProcessor(size={"height": 32, "width": 32})
    transformers.BlipProcessor(images, tokenizer).save_pretrained(blip)
    return str(blip), str(sentences)


def test_captions_are_shown_and_probed_and_scored_once_calibrated(folders, inquirer, dossier, repainted):
    from artunmasked_export.captions import Blip

    blip = Blip(*folders)
    captioned = inquirer(captioner=blip).dossier(*repainted)
    found = captioned.comparison
    assert all(caption and set(caption.split()) <= set(WORDS) for caption in found.words.captions)
    first, second = map(blip.embed, found.words.captions)
    (metric,) = [metric for metric in found.metrics if metric.name == "captions"]
    assert metric.value == pytest.approx(first @ second / np.linalg.norm(first) / np.linalg.norm(second), abs=1e-3)
    assert (metric.z, captioned.manifest.captioner) == (None, Blip(*folders).name)
    assert "caption_synonyms" in [probe.name for probe in found.probes]
    assert all(text in captioned.page for text in (found.words.captions[0], "Not scored"))

    policy = msgspec.json.decode(dossier.exhibits["policy"], type=Policy)
    fusion = msgspec.structs.replace(
        policy.evidence,
        captioner=blip.name,
        terms=[Term(name="captions", channel="semantic", mean=-1, spread=1, weight=2), *policy.evidence.terms[1:]],
    )
    policy = msgspec.structs.replace(policy, evidence=fusion)
    scored = inquirer(policy=policy, captioner=blip).compare(*repainted).metrics[-1]
    assert scored.contribution == pytest.approx(2 * (metric.value + 1), abs=1e-3)
    with pytest.raises(RequestError, match="with captions by BLIP"):
        inquirer(policy=policy).compare(*repainted)


def test_a_folder_that_holds_no_blip_is_refused(folders):
    from artunmasked_export.captions import Blip, CaptionError

    with pytest.raises(CaptionError, match="for captions"):
        Blip(folders[1], folders[1])


def test_a_source_of_written_concepts_becomes_the_lexicon(inquirer, uploads, monkeypatch):
    load = StyleEncoder.of

    def with_written_concepts(*arguments):
        encoder = load(*arguments)
        encoder.sources["tags"] = MeasuredAttributes()
        return encoder

    monkeypatch.setattr(StyleEncoder, "of", with_written_concepts)
    dossier = inquirer().dossier(uploads / "new-abstract.jpg", uploads / "new-landscape.jpg")
    terms = dossier.comparison.words.lexicon[0]
    assert (terms[0].startswith("palette"), terms[0] in dossier.page) == (True, True)
    assert "lexicon" in [metric.name for metric in dossier.comparison.metrics]
