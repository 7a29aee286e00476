import cv2
import numpy as np
import pytest
import torch

from wa_train.data.samples import Batches
from wa_train.data.scenes import Scenes
from wa_train.network.corrector import Corrector
from wa_train.settings import Architecture, Mixture, Training


@pytest.fixture(scope="session")
def tiny():
    """A run that needs no download and takes a second or two."""
    network = Architecture(pretrained=None, embedding=8, depths=(1, 1, 2, 1), head_channels=8, width=32)
    return Training(
        network=network,
        losses={"perceptual": 0},
        vgg=None,
        steps=4,
        batch=2,
        validation_views=4,
        bf16=False,
    )


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    rng = np.random.default_rng(0)
    for index, size in enumerate([(1024, 512)] * 3 + [(320, 280)] * 2):
        blobs = rng.integers(0, 256, (16, 32, 3), np.uint8)
        cv2.imwrite(str(folder / f"{index}.jpg"), cv2.resize(blobs, size, interpolation=cv2.INTER_CUBIC))
    return folder


@pytest.fixture(scope="session")
def scenes(images):
    return Scenes.load(images)


@pytest.fixture(scope="session")
def batch(scenes):
    """Lens views, and the paper's warps with and without a border."""
    batch = Batches(scenes, 8, Mixture(panoramas=0.45, built=0.2, paper=0.8), (0,))[0]
    assert 0 < batch.is_exact.sum() < 8
    assert batch.mask.min() == 0
    return batch


@pytest.fixture
def network(tiny):
    """Random in every layer, those that start at zero included."""
    torch.manual_seed(0)
    network = Corrector(tiny.network)
    for parameter in network.parameters():
        parameter.data += 0.03 * torch.randn_like(parameter)
    return network
