"""Networks on disk."""

from __future__ import annotations

import pickle
from pathlib import Path
from typing import Any

import torch

from wa_rectify.errors import InputError
from wa_rectify.files import replacing
from wa_train.network.corrector import Corrector
from wa_train.settings import Architecture


def new_network(settings: Architecture) -> Corrector:
    network = Corrector(settings)
    if settings.pretrained:
        network.encoder.swin.load_pretrained(settings.pretrained)
    return network


def save_network(network: Corrector, path: Path) -> None:
    write({"architecture": network.settings.model_dump(), "weights": network.state_dict()}, path)


def load_network(path: Path) -> Corrector:
    """Pruned or not: each layer takes the size of its saved weights."""
    saved = read(path, "architecture")
    network = Corrector(Architecture(**saved["architecture"]))
    for name, parameter in network.named_parameters():
        parameter.data = saved["weights"][name]
    network.load_state_dict(saved["weights"])
    return network


def write(content: dict[str, Any], path: Path) -> None:
    with replacing(path) as temporary:
        torch.save(content, temporary)


def read(path: Path, expected_key: str) -> dict[str, Any]:
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Give the network.pt of a training run.") from None
    except (OSError, RuntimeError, EOFError, KeyError, IndexError, pickle.UnpicklingError):
        content = None
    if not isinstance(content, dict) or expected_key not in content:
        raise InputError(f"{path} is damaged, or is another kind of file. Check the path, or train again.")
    return content
