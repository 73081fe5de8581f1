"""The paper's models with seeded random weights, saved as their publishers save them. Small unless told otherwise."""

import json
import re
import sys
import types
from unittest import mock

import numpy as np
import torch
from safetensors.torch import save_file
from tokenizers.pre_tokenizers import ByteLevel


def noise(name, shape, rng):
    """Leave no norm, bias or scale at the value that would hide its being lost."""
    values = torch.tensor(rng.standard_normal(shape), dtype=torch.float32)
    if len(shape) > 1:
        return values * np.prod(shape[1:]) ** -0.5
    return 0.1 * values + (name.endswith(("weight", "lambda1")))


def seeded(model):
    rng = np.random.RandomState(0)
    for name, parameter in model.named_parameters():
        parameter.data = noise(name, parameter.shape, rng)
    return model.eval().requires_grad_(False)


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def write_dinov3(folder, side=128, mean=(0.485, 0.456, 0.406), **changes):
    from transformers import DINOv3ViTConfig, DINOv3ViTModel

    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 3, "num_attention_heads": 2}
    model = seeded(DINOv3ViTModel(DINOv3ViTConfig(**sizes | {"num_register_tokens": 4} | changes)))
    model.save_pretrained(folder)
    preprocessing = {"size": {"height": side, "width": side}, "image_mean": mean, "image_std": (0.229, 0.224, 0.225)}
    write_json(folder / "preprocessor_config.json", preprocessing)
    return model


def write_timm_dinov3(folder, model, side):
    """Save transformers' model under timm's names. timm takes 64 values a head."""
    names = {
        r"^embeddings\.register_tokens": "reg_token",
        r"^embeddings\.patch_embeddings": "patch_embed.proj",
        r"^embeddings\.": "",
        r"^(model\.)?layer": "blocks",
        r"layer_scale(\d)\.lambda1": r"gamma_\1",
        r"attention\.([qv])_proj\.bias": r"attn.\1_bias",
        r"attention\.o_proj": "attn.proj",
        "gate_proj": "fc1_g",
        "up_proj": "fc1_x" if model.config.use_gated_mlp else "fc1",
        "down_proj": "fc2",
    }
    state = _fused(_renamed(model.state_dict(), names), r"attention\.q_proj\.weight", "attn.qkv.weight")
    del state["mask_token"]
    preprocessing = {"input_size": (3, side, side), "mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
    config = {"architecture": "vit_small_patch16_dinov3_qkvb", "global_pool": "avg", "pretrained_cfg": preprocessing}
    write_json(folder / "config.json", config)
    save_file(state, folder / "model.safetensors")


def write_clip(folder, *, quick_gelu=False, vision=None, text=None, length=32, tokenizer=None, **preprocessing):
    """Save transformers' CLIP in open_clip's layout. Its tokenizer spells every word out, unless one is given."""
    from transformers import CLIPConfig, CLIPModel, CLIPTokenizer

    letters = sorted(ByteLevel.alphabet())
    words = [*letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
    tokenizer = tokenizer or CLIPTokenizer({word: number for number, word in enumerate(words)}, [])
    vision = vision or {"image_size": 56, "patch_size": 14, "width": 80, "head_width": 40, "layers": 2}
    text = (text or {"width": 32, "heads": 2, "layers": 2}) | {"context_length": 77, "vocab_size": len(tokenizer)}

    def tower(sizes, heads, **more):
        widths = {"hidden_size": sizes["width"], "intermediate_size": 4 * sizes["width"]}
        act = "quick_gelu" if quick_gelu else "gelu"
        return {**widths, "num_hidden_layers": sizes["layers"], "num_attention_heads": heads, "hidden_act": act, **more}

    ends = {"bos_token_id": len(tokenizer) - 2, "eos_token_id": len(tokenizer) - 1}
    patches = {key: vision[key] for key in ("image_size", "patch_size")}
    config = CLIPConfig(
        text_config=tower(text, text["heads"], vocab_size=len(tokenizer), **ends),
        vision_config=tower(vision, vision["width"] // vision["head_width"], **patches),
        projection_dim=length,
    )
    model = seeded(CLIPModel(config))
    names = {
        r"^text_model\.(embeddings\.)?": "",
        r"^vision_model\.(embeddings\.)?": "visual.",
        r"encoder\.layers": "transformer.resblocks",
        r"position_embedding\.weight": "positional_embedding",
        "patch_embedding": "conv1",
        r"pre_layr?e?r?norm": "ln_pre",
        "post_layernorm": "ln_post",
        "final_layer_norm": "ln_final",
        r"layer_norm(\d)": r"ln_\1",
        "self_attn": "attn",
        "fc1": "c_fc",
        "fc2": "c_proj",
    }
    state = _fused(_renamed(model.state_dict(), names), r"q_proj\.", "in_proj_")
    state["visual.proj"] = state.pop("visual_projection.weight").T.contiguous()
    state["text_projection"] = state.pop("text_projection.weight").T.contiguous()
    described = {"embed_dim": length, "quick_gelu": quick_gelu, "vision_cfg": vision, "text_cfg": text}
    write_json(folder / "open_clip_config.json", {"model_cfg": described, "preprocess_cfg": preprocessing})
    save_file(state, folder / "open_clip_model.safetensors")
    tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))
    return model, tokenizer


def spai_state(width=32, depth=2, projection=24, heads=2, head_width=8):
    """Return the tensors that SPAI's answer depends on, under its authors' names."""
    features, shapes = 6 * depth + projection, {}

    def layer(name, *shape):
        shapes.update({f"{name}.weight": shape, f"{name}.bias": shape[:1]})

    def projector(name, inputs):
        layer(f"{name}.projector.1", projection, inputs)
        layer(f"{name}.projector.4", projection, projection)
        layer(f"{name}.norm2", projection)

    vit, above = "mfvit.vit", "mfvit.features_processor"
    layer(f"{vit}.patch_embed.proj", width, 3, 16, 16)
    shapes |= {f"{vit}.cls_token": (1, 1, width), f"{vit}.pos_embed": (1, 197, width)}
    for index in range(depth):
        block = f"{vit}.blocks.{index}"
        shapes |= {f"{block}.attn.qkv.weight": (3 * width, width)}
        shapes |= {f"{block}.attn.{part}_bias": (width,) for part in "qv"}
        for name, shape in {
            "attn.proj": (1, 1),
            "mlp.fc1": (4, 1),
            "mlp.fc2": (1, 4),
            "norm1": (1,),
            "norm2": (1,),
        }.items():
            layer(f"{block}.{name}", *(width * times for times in shape))
        layer(f"{above}.patch_projector.projectors.{index}.norm1", width)
        projector(f"{above}.patch_projector.projectors.{index}", width)
    shapes[f"{above}.original_features_processor.alpha"] = (1, depth, projection)
    projector(f"{above}.original_features_processor.proj1", 2 * projection)
    projector(f"{above}.original_features_processor.proj2", projection)
    shapes |= {"patch_aggregator": (heads, 1, head_width), "to_kv.weight": (2 * heads * head_width, features)}
    shapes |= {"to_out.0.weight": (features, heads * head_width)}
    layer("norm", features)
    for index, shape in {0: (3 * features, features), 3: (3 * features, 3 * features), 6: (1, 3 * features)}.items():
        layer(f"cls_head.head.{index}", *shape)
    rng = np.random.RandomState(0)
    steps = (torch.arange(224) - 111.5).abs() - 0.5
    disc = (torch.hypot(steps[:, None], steps) < 16).long()
    return {name: noise(name, shape, rng) for name, shape in shapes.items()} | {"mfvit.frequencies_mask": disc}


def write_spai(path, state, *, heads=2, **extras):
    """Pickle the tensors beside a configuration of yacs's class, and whatever else is given."""
    module = types.ModuleType("yacs.config")
    module.CfgNode = node = type("CfgNode", (dict,), {"__module__": "yacs.config"})
    config = node(MODEL=node(VIT=node(NUM_HEADS=heads)))
    config.__dict__.update(__immutable__=True, __deprecated_keys__=set())
    with mock.patch.dict(sys.modules, {"yacs": types.ModuleType("yacs"), "yacs.config": module}):
        torch.save({"model": state, "config": config, "max_accuracy": np.float64(0.9), "epoch": 34, **extras}, path)


def _renamed(state, names):
    for pattern, replacement in names.items():
        state = {re.sub(pattern, replacement, name): tensor for name, tensor in state.items()}
    return state


def _fused(state, query, replacement):
    for name in [name for name in state if re.search(query, name)]:
        parts = [state.pop(name.replace("q_proj", f"{part}_proj")) for part in "qkv"]
        state[re.sub(query, replacement, name)] = torch.cat(parts)
    return state
