"""Small checkpoints with random weights, saved by lerobot itself, with no download.

python tests/policies/lerobot/checkpoints.py act|smolvla|xvla FOLDER
"""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import torch
from lerobot.configs import FeatureType, PolicyFeature, PreTrainedConfig
from lerobot.policies import get_policy_class, make_policy_config, make_pre_post_processors

CAMERAS = ("observation.images.image", "observation.images.image2")
WORDS = "pick up the and place it in basket milk orange juice butter"
SPECIAL = {
    "fake_image_token": "<fake_token_around_image>",
    "global_image_token": "<global-img>",
    "image_token": "<image>",
    "end_of_utterance_token": "<end_of_utterance>",
}


def statistics(config, action_scale=0.2):
    stats = {}
    for name, feature in {**config.input_features, **config.output_features}.items():
        shape = (3, 1, 1) if feature.type is FeatureType.VISUAL else feature.shape
        middle = torch.linspace(-0.1, 0.1, shape[0]).reshape(shape)
        spread = torch.full(shape, action_scale if name == "action" else 0.5)
        stats[name] = {
            "mean": middle,
            "std": spread,
            "min": middle - spread,
            "max": middle + spread,
            "q01": middle - spread,
            "q99": middle + spread,
        }
    return stats


def save(kind, folder, cameras=CAMERAS, objects=0, action_size=7, **settings):
    inputs = {name: PolicyFeature(FeatureType.VISUAL, (3, 64, 64)) for name in cameras}
    inputs["observation.state"] = PolicyFeature(FeatureType.STATE, (8,))
    if objects:
        inputs["observation.environment_state"] = PolicyFeature(FeatureType.ENV, (4 * objects,))
    outputs = {"action": PolicyFeature(FeatureType.ACTION, (action_size,))}
    config = make_policy_config(
        kind, input_features=inputs, output_features=outputs, device="cpu", **settings
    )
    torch.manual_seed(0)
    model = get_policy_class(kind)(config)
    for weight in model.parameters():
        if weight.ndim > 1 and not weight.any():  # A layer that starts at 0 would hide its inputs.
            torch.nn.init.normal_(weight, std=0.1)
    model.save_pretrained(folder)
    save_processors(config, folder)
    return Path(folder)


def save_processors(config, folder, stats=None):
    stats = statistics(config) if stats is None else stats
    meta = {"dataset_meta": SimpleNamespace(fps=20)} if config.type == "lawam" else {}
    for pipeline in make_pre_post_processors(config, dataset_stats=stats, **meta):
        pipeline.save_pretrained(folder)


def save_act(folder, **settings):
    small = {
        "chunk_size": 20,
        "n_action_steps": 10,
        "dim_model": 32,
        "n_heads": 2,
        "dim_feedforward": 32,
        "n_encoder_layers": 1,
        "use_vae": False,
        "pretrained_backbone_weights": None,
    }
    return save("act", folder, **small | settings)


def save_diffusion(folder, **settings):
    small = {
        "horizon": 8,
        "n_action_steps": 4,
        "down_dims": (16, 32),
        "diffusion_step_embed_dim": 16,
        "num_inference_steps": 2,
        "pretrained_backbone_weights": None,
    }
    return save("diffusion", folder, **small | settings)


def save_smolvla(folder, **settings):
    """The checkpoint holds the path of its backbone, which is saved inside `folder`."""
    backbone = Path(folder).resolve() / "backbone"
    _save_backbone(backbone)
    small = {
        "vlm_model_name": str(backbone),
        "chunk_size": 20,
        "n_action_steps": 10,
        "num_steps": 2,
        "num_vlm_layers": 2,
        "resize_imgs_with_padding": (64, 64),
    }
    return save("smolvla", folder, **small | settings)


def save_vqbet(folder, **settings):
    small = {
        "n_obs_steps": 2,
        "crop_shape": (56, 56),
        "pretrained_backbone_weights": None,
        "gpt_n_layer": 1,
        "gpt_n_head": 2,
        **dict.fromkeys(["gpt_input_dim", "gpt_output_dim", "gpt_hidden_dim"], 32),
    }
    return save("vqbet", folder, **{"cameras": CAMERAS[:1]} | small | settings)


def save_xvla(folder, **settings):
    tokenizer = Path(folder).resolve() / "tokenizer"
    word_tokenizer().save_pretrained(tokenizer)
    stages = {"depths": [1] * 4, "embed_dim": [8] * 4, "num_heads": [2] * 4, "num_groups": [2] * 4}
    text = {"model_type": "bart", "vocab_size": 64, "d_model": 16}
    for part in ("encoder", "decoder"):
        text |= {f"{part}_layers": 1, f"{part}_attention_heads": 2, f"{part}_ffn_dim": 16}
    vision = {**stages, "window_size": 2, "projection_dim": 16}
    small = {
        "florence_config": {"vision_config": vision, "text_config": text},
        "tokenizer_name": str(tokenizer),
        "tokenizer_max_length": 16,
        "chunk_size": 6,
        "n_action_steps": 6,
        "num_denoising_steps": 2,
        "hidden_size": 16,
        "depth": 1,
        "num_heads": 2,
        "len_soft_prompts": 2,
        "max_state_dim": 20,
        "action_size": 20,
    }
    return save("xvla", folder, **small | settings)


def drop_image_steps(folder):
    """lerobot's LIBERO env normalizes X-VLA's images, and fails if its processors do so again."""
    file = Path(folder) / "policy_preprocessor.json"
    saved = json.loads(file.read_text())
    saved["steps"] = [
        step for step in saved["steps"] if not step["registry_name"].startswith("xvla_image")
    ]
    file.write_text(json.dumps(saved))
    return Path(folder)


def save_adapter(base, folder, target_modules):
    """LoRA, as `lerobot-train` saves it, with weights that change the actions."""
    config = PreTrainedConfig.from_pretrained(base)
    config.pretrained_path = base
    model = get_policy_class(config.type).from_pretrained(base, config=config)
    settings = {"method_type": "LORA", "r": 2, "target_modules": target_modules}
    adapted = model.wrap_with_peft(peft_cli_overrides=settings)
    for name, weight in adapted.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weight, std=0.1)
    adapted.save_pretrained(folder)
    config.save_pretrained(folder)
    save_processors(config, folder)
    return Path(folder)


def shrink_paligemma(kind, monkeypatch):
    """The config of pi0 and pi05 can't set their size, so both sides get it from here."""
    module = sys.modules[get_policy_class(kind).__module__]
    gemma = module.GemmaConfig(32, 2, mlp_dim=32, num_heads=8, num_kv_heads=1, head_dim=8)
    build = module.PaliGemmaForConditionalGenerationWithPiGemma

    def small(config):
        sizes = {"hidden_size": 32, "intermediate_size": 32, "projection_dim": 32}
        config.vision_config.update(sizes | {"num_hidden_layers": 1, "num_attention_heads": 2})
        return build(config=config)

    monkeypatch.setattr(module, "get_gemma_config", lambda variant: gemma)
    monkeypatch.setattr(module, "PaliGemmaForConditionalGenerationWithPiGemma", small)


def save_pi(kind, folder, **settings):
    """Only after `shrink_paligemma`."""
    tokenizer = Path(folder).resolve() / "tokenizer"
    word_tokenizer().save_pretrained(tokenizer)
    small = {
        "text_tokenizer_name": str(tokenizer),
        "image_resolution": (56, 56),
        "chunk_size": 20,
        "n_action_steps": 5,
        "num_inference_steps": 2,
        "empty_cameras": 1,
    }
    return save(kind, folder, **small | settings)


def word_tokenizer(*special, **settings):
    import tokenizers
    import transformers

    tokens = ["<pad>", "<unk>", *SPECIAL.values(), *special, *WORDS.split()]
    words = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({token: index for index, token in enumerate(tokens)}, "<unk>")
    )
    words.normalizer = tokenizers.normalizers.Lowercase()
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    words.add_special_tokens(list(special))
    usual = {"pad_token": "<pad>", "unk_token": "<unk>", "extra_special_tokens": SPECIAL}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=words, **usual | settings)


def _save_backbone(folder):
    import transformers

    tokenizer = word_tokenizer()
    transformers.SmolVLMProcessor(
        transformers.SmolVLMImageProcessor(), tokenizer, transformers.SmolVLMVideoProcessor()
    ).save_pretrained(folder)

    layers = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    text = {"num_hidden_layers": 2, "num_key_value_heads": 2, "head_dim": 16, "vocab_size": 64}
    transformers.SmolVLMConfig(
        text_config={"model_type": "llama", **layers, **text},
        vision_config={**layers, "num_hidden_layers": 1, "image_size": 64, "patch_size": 16},
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=0,
    ).save_pretrained(folder)


if __name__ == "__main__":
    {"act": save_act, "smolvla": save_smolvla, "xvla": save_xvla}[sys.argv[1]](sys.argv[2])
