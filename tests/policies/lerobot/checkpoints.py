"""Small checkpoints with random weights, saved by lerobot itself, with no download.

python tests/policies/lerobot/checkpoints.py act|smolvla FOLDER
"""

import sys
from pathlib import Path

import torch
from lerobot.configs import FeatureType, PolicyFeature
from lerobot.policies import get_policy_class, make_policy_config, make_pre_post_processors

CAMERAS = ("observation.images.image", "observation.images.image2")
WORDS = "pick up the and place it in basket milk orange juice butter"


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
        }
    return stats


def save(kind, folder, cameras=CAMERAS, objects=0, **settings):
    inputs = {name: PolicyFeature(FeatureType.VISUAL, (3, 64, 64)) for name in cameras}
    inputs["observation.state"] = PolicyFeature(FeatureType.STATE, (8,))
    if objects:
        inputs["observation.environment_state"] = PolicyFeature(FeatureType.ENV, (4 * objects,))
    outputs = {"action": PolicyFeature(FeatureType.ACTION, (7,))}
    config = make_policy_config(
        kind, input_features=inputs, output_features=outputs, device="cpu", **settings
    )
    torch.manual_seed(0)
    get_policy_class(kind)(config).save_pretrained(folder)
    save_processors(config, folder)
    return Path(folder)


def save_processors(config, folder, stats=None):
    stats = statistics(config) if stats is None else stats
    for pipeline in make_pre_post_processors(config, dataset_stats=stats):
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


def _save_backbone(folder):
    import tokenizers
    import transformers

    special = {
        "fake_image_token": "<fake_token_around_image>",
        "global_image_token": "<global-img>",
        "image_token": "<image>",
        "end_of_utterance_token": "<end_of_utterance>",
    }
    tokens = ["<pad>", "<unk>", *special.values(), *WORDS.split()]
    words = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({token: index for index, token in enumerate(tokens)}, "<unk>")
    )
    words.normalizer = tokenizers.normalizers.Lowercase()
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="<pad>", unk_token="<unk>", extra_special_tokens=special
    )
    transformers.SmolVLMProcessor(
        transformers.SmolVLMImageProcessor(), tokenizer, transformers.SmolVLMVideoProcessor()
    ).save_pretrained(folder)

    layers = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    text = {"num_hidden_layers": 2, "num_key_value_heads": 2, "head_dim": 16, "vocab_size": 64}
    transformers.SmolVLMConfig(
        text_config={"model_type": "llama", **layers, **text},
        vision_config={**layers, "num_hidden_layers": 1, "image_size": 64, "patch_size": 16},
        image_token_id=tokens.index("<image>"),
        pad_token_id=0,
    ).save_pretrained(folder)


if __name__ == "__main__":
    {"act": save_act, "smolvla": save_smolvla}[sys.argv[1]](sys.argv[2])
