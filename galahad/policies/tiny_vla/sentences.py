"""The frozen sentence encoder. It is fetched from the Hugging Face hub, and isn't shipped."""

import functools
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from torch import Tensor

from galahad.errors import InputError, describe
from galahad.policies.lerobot.tokens import check_length
from galahad.records.hashing import hash_file

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SHA256 = {
    "config.json": "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41",
    "tokenizer.json": "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
    "model.safetensors": "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
}
SENTENCE_SIZE = 384
MAX_TOKENS = 128


@functools.lru_cache(maxsize=4096)
@torch.no_grad()
def encode(sentence: str) -> Tensor:
    """(384,) of length 1: the mean over the sentence's tokens."""
    tokenizer, model = _load()
    ids = tokenizer.encode(sentence).ids
    check_length(sentence, len(ids), MAX_TOKENS)
    tokens = model(torch.tensor([ids])).last_hidden_state[0]
    return torch.nn.functional.normalize(tokens.mean(dim=0), dim=0)


@functools.cache
def _load() -> tuple[Any, Any]:
    from safetensors.torch import load_file
    from transformers import BertConfig, BertModel

    tokenizer = Tokenizer.from_file(str(_fetch("tokenizer.json")))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    with torch.random.fork_rng(devices=[]):  # Its first weights are drawn, and then replaced.
        model = BertModel(BertConfig.from_json_file(_fetch("config.json")))
    weights = load_file(_fetch("model.safetensors"))
    model.load_state_dict({name: weights[name] for name in model.state_dict()})
    return tokenizer, model.eval()


def _fetch(name: str) -> Path:
    try:
        file = Path(hf_hub_download(ENCODER, name))
    except Exception as error:  # Those of the hub's client and of its HTTP library share no root.
        raise InputError(
            f"tiny_vla needs {name} of {ENCODER}, and the hub did not give it: {describe(error)}"
        ) from error
    if hash_file(file) != SHA256[name]:
        raise InputError(
            f"{file} is not the file that tiny_vla was trained with, whose SHA-256 is "
            f"{SHA256[name]}. If it is damaged, delete it."
        )
    return file
