import json
import shutil
import sys
from pathlib import Path

import pytest
from PIL import Image

from artunmasked.cli.labels_file import LabelsFile
from artunmasked.demo.painter import paint


@pytest.fixture
def art(tmp_path):
    """Two small works in art/, and a scene in rooms/."""
    for seed, name in enumerate(("art/@ann/1.png", "art/bob/1.png", "rooms/1.png")):
        (tmp_path / name).parent.mkdir(parents=True)
        Image.fromarray(paint(seed, 96, 64)).save(tmp_path / name)


def made(folder):
    """Each image's label and bytes, by its path."""
    listed = LabelsFile(Path(folder, "labels.csv"))
    return {row.name: (label, row.path.read_bytes()) for row, label in zip(listed.manifest, listed.labels, strict=True)}


@pytest.mark.usefixtures("art")
class TestEdits:
    def test_an_image_depends_on_the_seed_and_its_own_work_alone(self, run):
        assert run("derive", "art", "--out", "all", "--scenes", "rooms").status == 0
        everything = made("all")
        assert len(everything) == 26
        assert {(label.work, label.artist) for label, _ in everything.values()} == {
            ("@ann/1.png", "@ann"),
            ("bob/1.png", "bob"),
        }
        assert {label.group for label, _ in everything.values() if label.kind == "imitation"} == {"repaint"}

        shutil.rmtree("art/@ann")
        some = ("derive", "art", "--scenes", "rooms", "--edit", "In-a-room", "--edit", "repaint")
        run(*some, "--out", "same")
        run(*some, "--out", "other", "--seed", 1)
        assert len(made("same")) == 2
        assert made("same").items() <= everything.items()
        assert not made("other").items() & everything.items()

    def test_each_makes_more_but_never_the_same_image_twice(self, run):
        run("derive", "art/bob", "--out", "art/bob/set", "--each", 3, "--edit", "mirror", "--edit", "any turn")
        assert [label.group for label, _ in made("art/bob/set").values()] == ["mirror", *["any turn"] * 3]

    def test_what_cannot_be_edited_or_indexed_is_named_and_skipped(self, run, files):
        files("art/bob/notes.txt")
        Image.new("RGB", (96, 64)).save("art/bob/blank.png")
        for name, size in {"tiny": (3, 3), "thin": (900, 20)}.items():
            Image.fromarray(paint(0, 96, 64)).resize(size).save(f"art/bob/{name}.png")
        ended = run("derive", "art/bob", "art/@ann", "--out", "set", "--edit", "mirror", "--edit", "on a wall")
        assert ended.status == 1
        skipped = [line.removeprefix("skipped").split(":")[0].strip() for line in ended.out.splitlines()]
        assert skipped == ["blank.png", "notes.txt", "thin.png, on a wall", "tiny.png", "1.png"]
        assert [label.work for label, _ in made("set").values()] == ["1.png", "1.png", "thin.png"]

    def test_a_manifest_gives_ids_and_they_are_never_paths(self, run):
        Path("works.csv").write_text("path,artist,id\nart/bob/1.png,Bob Lee,../../up\nrooms/1.png,Cy,../../UP\n")
        run("derive", "--manifest", "works.csv", "--out", "set", "--edit", "mirror")
        assert [label.work for label, _ in made("set").values()] == ["../../up", "../../UP"]
        assert len({path.name.lower() for path in Path("set/mirror").iterdir()}) == 2

    @pytest.mark.parametrize(
        ("arguments", "message"),
        [
            ("--out rooms", "holds other files"),
            ("--out set --edit blur", "no edit called blur: choose from recompress,"),
            ("--out set --edit img2img", "give --diffusion"),
            ("--out set --strength 0.5", "give --diffusion"),
            ("--out set --scenes absent", "no such file"),
            ("--out set --diffusion model --strength nan", "at most 1"),
            ("--out set --diffusion model --strength 0.01", "none of the 30 steps"),
            ("--out set --diffusion model", "pip install 'artunmasked[export,img2img]'"),
        ],
    )
    def test_a_mistake_is_one_message_and_writes_nothing(self, run, monkeypatch, arguments, message):
        monkeypatch.setitem(sys.modules, "artunmasked_export.img2img", None)
        ended = run("derive", "art", *arguments.split())
        assert (ended.status, len(ended.err.splitlines())) == (2, 1)
        assert message in ended.err
        assert not Path("set").exists()


@pytest.fixture(scope="module")
def pipeline():
    """Stable Diffusion's architecture, tiny and with random weights."""
    import torch
    from diffusers import AutoencoderKL, DDIMScheduler, StableDiffusionPipeline, UNet2DConditionModel
    from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

    torch.manual_seed(0)
    narrow = {"block_out_channels": (8, 8), "norm_num_groups": 4, "layers_per_block": 1}
    blocks = {"down_block_types": ("DownBlock2D",) * 2, "up_block_types": ("UpBlock2D",) * 2}
    coders = {"down_block_types": ("DownEncoderBlock2D",) * 2, "up_block_types": ("UpDecoderBlock2D",) * 2}
    text = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1, "num_hidden_layers": 1}
    words = {"<|startoftext|>": 0, "<|endoftext|>": 1}
    return StableDiffusionPipeline(
        unet=UNet2DConditionModel(sample_size=20, cross_attention_dim=8, attention_head_dim=2, **narrow, **blocks),
        vae=AutoencoderKL(**narrow, **coders),
        text_encoder=CLIPTextModel(CLIPTextConfig(vocab_size=2, bos_token_id=0, eos_token_id=1, **text)),
        tokenizer=CLIPTokenizer(words, [], model_max_length=16),
        scheduler=DDIMScheduler(steps_offset=1, clip_sample=False),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )


@pytest.mark.usefixtures("art")
class TestImg2Img:
    command = ("derive", "art", "--edit", "img2img", "--steps", 4, "--diffusion")

    def test_imitations_are_seeded_and_keep_the_shape(self, run, pipeline):
        pipeline.save_pretrained("model")
        assert run(*self.command, "model", "--out", "both", "--strength", 0.5, "--strength", 1).status == 0
        both = made("both")
        assert [(label.kind, label.origin, label.group) for label, _ in both.values()] == [
            ("imitation", "ai", "img2img 0.5"),
            ("imitation", "ai", "img2img 1"),
        ] * 2
        assert len({data for _, data in both.values()}) == 4
        assert {Image.open(f"both/{name}").size for name in both} == {(48, 32)}
        run(*self.command, "model", "--out", "one", "--strength", 1, "--sample", 1)
        assert len(made("one").items() & both.items()) == 1

    @pytest.mark.parametrize("fault", ["absent", "pickles", "code"])
    def test_a_model_that_is_missing_or_could_run_code_is_refused(self, run, pipeline, tmp_path, fault):
        model = tmp_path / "model"
        if fault != "absent":
            pipeline.save_pretrained(model, safe_serialization=fault != "pickles")
        if fault == "code":
            (model / "unet/own.py").write_text("open('ran', 'w').close()")
            index = json.loads((model / "model_index.json").read_text())
            (model / "model_index.json").write_text(json.dumps(index | {"unet": ["own", "Own"]}))
        ended = run(*self.command, model, "--out", "set")
        assert ended.status == 2
        assert f"cannot load the diffusion model {model}" in ended.err
        assert not Path("set").exists()
        assert not Path("ran").exists()
