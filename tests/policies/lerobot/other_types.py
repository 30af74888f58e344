"""Tiny checkpoints of the types that only the parity test builds. Most need diffusers.

Each keeps the backbones that it names inside its own folder.
"""

import torch
import transformers

from tests.policies.lerobot.checkpoints import CAMERAS, save, word_tokenizer

LAYERS = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
TEXT = LAYERS | {"vocab_size": 256, "num_key_value_heads": 2, "head_dim": 16}
MROPE = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [4, 2, 2]}
QWEN_VISION = {
    "depth": 1,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_heads": 2,
    "out_hidden_size": 32,
    "deepstack_visual_indexes": [0],
}
CHAT = (
    "{% for message in messages %}{% for part in message.content %}{% if part.type == 'text' %}"
    "{{ part.text }}{% else %}<|vision_start|><|image_pad|><|vision_end|>{% endif %}"
    "{% endfor %}{% endfor %}"
)
UMT5 = {"vocab_size": 64, "d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}


def wan_vae(channels):
    """The config of Wan 2.2's video encoder, with that many latent channels."""
    return {
        "base_dim": 8,
        "decoder_base_dim": 8,
        "z_dim": channels,
        "num_res_blocks": 1,
        "latents_mean": [0.0] * channels,
        "latents_std": [1.0] * channels,
        "is_residual": True,
        "in_channels": 12,
        "out_channels": 12,
        "patch_size": 2,
        "scale_factor_spatial": 16,
    }


def saved(folder, *parts):
    for part in parts:
        part.save_pretrained(folder)
    return str(folder)


def save_wan(folder):
    from diffusers import AutoencoderKLWan

    saved(folder / "vae", AutoencoderKLWan(**wan_vae(48)))
    saved(folder / "text_encoder", transformers.UMT5EncoderModel(transformers.UMT5Config(**UMT5)))
    pieces = ["<pad>", "</s>", "<unk>", *"▁abcdefghijklmnopqrstuvwxyz"]
    saved(folder / "tokenizer", transformers.T5Tokenizer([(p, -1.0) for p in pieces], extra_ids=0))
    return str(folder)


def chat_tokenizer(*special):
    vision = ("<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>")
    settings = {"eos_token": "<end>", "chat_template": CHAT, "extra_special_tokens": {}}
    return word_tokenizer("<end>", *vision, *special, **settings)


def save_multi_task_dit(folder):
    config = transformers.CLIPConfig(
        text_config=LAYERS | {"vocab_size": 64, "eos_token_id": 0, "bos_token_id": 1},
        vision_config=LAYERS | {"image_size": 56, "patch_size": 14},
    )
    clip = saved(folder / "clip", transformers.CLIPModel(config), word_tokenizer())
    names = {"vision_encoder_name": clip, "text_encoder_name": clip}
    sizes = {"hidden_dim": 32, "num_layers": 1, "num_heads": 2, "timestep_embed_dim": 16}
    steps = {"horizon": 8, "n_action_steps": 4, "num_inference_steps": 2}
    return save("multi_task_dit", folder, image_crop_shape=(56, 56), **names | sizes | steps)


def save_evo1(folder):
    tokenizer = word_tokenizer("<IMG_CONTEXT>", "<img>", "</img>")
    config = transformers.InternVLConfig(
        vision_config=LAYERS | {"image_size": [56, 56], "patch_size": [14, 14]},
        text_config=TEXT | {"model_type": "qwen2"},
        image_token_id=tokenizer.convert_tokens_to_ids("<IMG_CONTEXT>"),
        image_seq_length=4,
    )
    return save(
        "evo1",
        folder,
        vlm_model_name=saved(folder / "backbone", transformers.InternVLModel(config), tokenizer),
        **dict.fromkeys(["embed_dim", "hidden_dim", "state_hidden_dim"], 32),
        image_resolution=(56, 56),
        max_text_length=64,
        chunk_size=8,
        n_action_steps=4,
        num_heads=2,
        num_layers=1,
        num_inference_timesteps=2,
        postprocess_action_dim=7,
        binarize_gripper=True,
        use_amp=False,
        use_flash_attn=False,
        dtype=torch.float32,
    )


def save_cosmos3(kind, folder):
    """With the 10 values of a rot6d action, as the published checkpoints have."""
    from lerobot.policies.cosmos3 import configuration_cosmos3 as configs

    if kind == "cosmos3_nano":
        backbone = configs.Qwen3VLMoTConfig(
            text_config=TEXT | {"rope_parameters": MROPE}, vision_config=QWEN_VISION
        )
    else:
        projector = ["input_hidden_size", "merger_intermediate_size", "out_hidden_size"]
        backbone = configs.Nemotron3DenseVLMoTConfig(
            text_config=TEXT, vision_config=LAYERS, projector_config=dict.fromkeys(projector, 32)
        )
    return save(
        kind,
        folder,
        action_size=10,
        mot_backbone=backbone,
        tokenizer_name=saved(folder / "words", chat_tokenizer()),
        vae=configs.Wan2pt2VAEConfig(**wan_vae(4)),
        view_size=(32, 32),
        fps=20.0,
        chunk_size=4,
        n_action_steps=4,
        num_inference_steps=2,
    )


def save_longwam(folder):
    video = {"num_attention_heads": 2, "attention_head_dim": 12, "num_layers": 1, "ffn_dim": 16}
    video |= {"in_channels": 4, "out_channels": 4, "text_dim": 16, "freq_dim": 16, "eps": 1e-6}
    return save(
        "longwam",
        folder,
        video_config=video | {"patch_size": [1, 2, 2]},
        vae_config=wan_vae(4),
        text_encoder_config=UMT5,
        tokenizer_name=saved(folder / "words", word_tokenizer()),
        camera_keys=CAMERAS,
        camera_size=(32, 32),
        past_obs_steps=16,
        future_video_steps=16,
        action_horizon=4,
        n_action_steps=4,
        num_inference_steps=2,
        imagine_steps=1,
        action_hidden_dim=16,
        action_ffn_dim=16,
        toggle_action_dimensions=[-1],
        dtype=torch.float32,
    )


def shrink_wan_vae(folder, monkeypatch):
    """FastWAM's config can't name its video encoder, so both sides get it from here."""
    name = "lerobot.policies.fastwam.wan.components.WAN22_DIFFUSERS_MODEL_ID"
    monkeypatch.setattr(name, save_wan(folder))


def save_fastwam(folder):
    """Only after `shrink_wan_vae`."""
    from lerobot.policies.fastwam import configuration_fastwam as configs

    sizes = {"hidden_dim": 24, "ffn_dim": 16, "num_heads": 2, "attn_head_dim": 12}
    sizes |= {"num_layers": 1, "text_dim": 16, "freq_dim": 16}
    return save(
        "fastwam",
        folder,
        video_dit_config=configs.default_video_dit_config(7) | sizes,
        action_dit_config=configs.default_action_dit_config(7) | sizes,
        base_model_id=None,
        text_encoder_model_id=save_wan(folder / "wan"),
        tokenizer_model_id=saved(folder / "words", word_tokenizer()),
        image_size=(64, 128),
        n_action_steps=4,
        num_inference_steps=2,
        dtype=torch.float32,
    )


def save_qwen(folder):
    tokenizer = chat_tokenizer()
    names = {"image": "image_pad", "video": "video_pad"}
    names |= {"vision_start": "vision_start", "vision_end": "vision_end"}
    config = transformers.Qwen3VLConfig(
        text_config=TEXT | {"rope_parameters": MROPE},
        vision_config=QWEN_VISION,
        **{f"{k}_token_id": tokenizer.convert_tokens_to_ids(f"<|{v}|>") for k, v in names.items()},
    )
    images = transformers.Qwen2VLImageProcessor(patch_size=16, min_pixels=1024)
    processor = transformers.Qwen3VLProcessor(
        images, tokenizer, transformers.Qwen3VLVideoProcessor(), chat_template=CHAT
    )
    return saved(folder, transformers.Qwen3VLForConditionalGeneration(config), processor)


def save_vla_jepa(folder):
    return save(
        "vla_jepa",
        folder,
        qwen_model_name=save_qwen(folder / "qwen"),
        enable_world_model=False,
        action_hidden_size=32,
        action_num_layers=2,
        action_num_heads=2,
        action_attention_head_dim=16,
        num_inference_timesteps=2,
        dtype=torch.float32,
    )


def save_lawam(folder):
    """Its backbone must be named as on the hub, so `folder` must be in the working directory."""
    widths = ["lam_dim", "dinov3_hidden_size", "dinov3_intermediate_size", "flow_hidden_dim"]
    heads = ["lam_num_heads", "dinov3_num_attention_heads", "flow_attention_heads"]
    layers = ["lam_enc_layers", "lam_dec_layers", "dinov3_num_hidden_layers", "flow_num_layers"]
    return save(
        "lawam",
        folder,
        base_vlm=save_qwen(f"{folder.name}/qwen"),
        **dict.fromkeys([*widths, "flow_vlm_dim", "flow_vision_dim"], 32),
        **dict.fromkeys([*heads, *layers, "flow_num_inference_steps"], 2),
        keep_llm_first_n_layers=1,
        primary_image_features=[CAMERAS[0]],
        wrist_image_features=[CAMERAS[1]],
    )


def save_lingbot_va(folder):
    return save(
        "lingbot_va",
        folder,
        wan_pretrained_path=save_wan(folder / "wan"),
        obs_cam_keys=list(CAMERAS),
        **dict.fromkeys(["text_dim", "freq_dim", "ffn_dim"], 16),
        max_sequence_length=128,
        **dict.fromkeys(["num_inference_steps", "action_num_inference_steps"], 2),
        **dict.fromkeys(["height", "width"], 64),
        num_attention_heads=2,
        attention_head_dim=12,
        num_layers=1,
        frame_chunk_size=2,
        dtype=torch.float32,
    )
