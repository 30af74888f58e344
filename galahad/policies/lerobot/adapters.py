"""Load a PEFT adapter, such as LoRA, onto the weights that it names, as lerobot does."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from galahad.errors import InputError, describe
from galahad.policies.lerobot.folders import find_folder
from galahad.records.files import reading

ADAPTER_FILES = ("adapter_config.json", "adapter_model.safetensors")


def base_of(folder: Path, config: Any) -> Path | None:
    """The folder of the weights that the adapter in `folder` changes; None if it holds none."""
    file = folder / ADAPTER_FILES[0]
    if not file.is_file() or (not config.use_peft and any(folder.glob("model*.safetensors"))):
        return None
    with reading(file):
        saved = json.loads(file.read_text(encoding="utf-8-sig"))
    if not isinstance(saved, dict) or not (name := saved.get("base_model_name_or_path")):
        raise InputError(f"{file} doesn't name the weights that the PEFT adapter was trained on.")
    if saved.get("revision") and not Path(name).is_dir():
        name = f"{name}@{saved['revision']}"
    return find_folder(name, f"{file}: base_model_name_or_path", with_weights=True)


def add_adapter(model: Any, folder: Path) -> None:
    """Changes `model` in place. PEFT alone would only warn of a tensor that is missing."""
    try:
        from peft import PeftModel, get_peft_model_state_dict
    except ImportError as error:
        raise InputError('A PEFT adapter needs peft. Run: pip install "lerobot[peft]"') from error

    try:
        stored = load_file(folder / ADAPTER_FILES[1])
        adapted = PeftModel.from_pretrained(model, str(folder))
        loaded = get_peft_model_state_dict(adapted, save_embedding_layers=False)
    except Exception as error:
        raise InputError(
            f"The PEFT adapter in {folder} doesn't load: {describe(error):.1000}"
        ) from error
    unloaded = [
        name
        for name, tensor in loaded.items()
        if name not in stored or not torch.equal(stored[name].to(tensor), tensor)
    ]
    # A frozen embedding may be saved too, and is the only tensor that `loaded` leaves out.
    unloaded += sorted(stored.keys() - loaded.keys() - adapted.state_dict().keys())
    if unloaded:
        raise InputError(
            f"The PEFT adapter in {folder} loaded only in part: {len(unloaded)} tensor(s) are not "
            f"those on disk, such as {', '.join(unloaded[:3])}."
        )
