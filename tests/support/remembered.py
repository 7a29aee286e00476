"""Many tests show the same pictures to the same slow, pure functions. Each result is worked out once."""

from functools import wraps
from hashlib import blake2b

import numpy as np

from wa_rectify.network.inference import SHIPPED_MODEL, Network
from wa_stitch.calibration.matching import features
from wa_stitch.live import mast_knocks

_MAX_KEPT = 64


def remember_slow_results(monkeypatch):
    load, sessions = Network._load, []

    def load_shipped_once(network):
        if network._path != SHIPPED_MODEL:
            return load(network)
        sessions[:] = sessions or [load(network)]
        return sessions[0]

    monkeypatch.setattr(Network, "_load", load_shipped_once)
    find_features = _by_content(features.find_features)
    for module in (features, mast_knocks):
        monkeypatch.setattr(module, "find_features", find_features)


def _by_content(function):
    kept = {}

    @wraps(function)
    def remembering(*arguments):
        key = tuple((array.shape, blake2b(array.tobytes()).digest()) for array in map(np.asarray, arguments))
        kept[key] = result = kept.pop(key, None) or function(*arguments)
        if len(kept) > _MAX_KEPT:
            kept.pop(next(iter(kept)), None)
        return result

    return remembering
