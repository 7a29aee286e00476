"""The network as one ONNX file that TensorRT 8.2 can read."""

from __future__ import annotations

import io
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from wa_rectify.errors import InputError
from wa_rectify.files import replacing
from wa_train.data.samples import Sample
from wa_train.frame import NODES, SIDE
from wa_train.network.corrector import Corrector

OPSET = 13
INPUTS = ("image", "mask", "aspect")
OUTPUTS = ("warp", "control_points", "flow", "lens", "covariance")

_SMALLEST_HALVED = 4096


class Interface(nn.Module):
    """The inputs and outputs of the ONNX file, for one picture. The model card defines them."""

    def __init__(self, network: Corrector) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor, mask: Tensor, aspect: Tensor) -> tuple[Tensor, ...]:
        found = self.network(image, mask, aspect)
        side = self.network.settings.control_points[-1]
        return (
            found.warp.reshape(1, NODES, NODES, 2),
            found.control_points[-1].reshape(1, side, side, 2),
            found.flow.reshape(1, NODES, NODES, 2),
            found.lens.reshape(1, 2),
            found.covariance.reshape(1, 2, 2),
        )


def export(network: Corrector, path: Path) -> None:
    example = torch.zeros(1, 3, SIDE, SIDE), torch.ones(1, 1, SIDE, SIDE), torch.ones(1)
    traced = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        # Only the older, tracing exporter writes opset 13. Folding would store each window's biases again.
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(
            Interface(network).eval(),
            example,
            traced,  # type: ignore[arg-type]
            input_names=INPUTS,
            output_names=OUTPUTS,
            opset_version=OPSET,
            dynamo=False,
            do_constant_folding=False,
        )
    model = onnx.load_from_string(traced.getvalue())
    _halve_weights(model.graph)
    onnx.checker.check_model(model, full_check=True)
    with replacing(path) as temporary:
        onnx.save(model, temporary)


def _halve_weights(graph: onnx.GraphProto) -> None:
    """Stores large tensors in 16 bits. They are cast back on loading, so all arithmetic stays in 32."""
    # TensorRT 8.2 wants a convolution's weights as they are, not from a Cast.
    kernels = {node.input[1] for node in graph.node if node.op_type == "Conv"}
    for node in [node for node in graph.node if node.op_type == "Constant"]:
        graph.initializer.append(node.attribute[0].t)
        graph.initializer[-1].name = node.output[0]
        graph.node.remove(node)
    for tensor in graph.initializer:
        name, values = tensor.name, numpy_helper.to_array(tensor)
        if values.dtype == np.float32 and values.size >= _SMALLEST_HALVED and name not in kernels:
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=TensorProto.FLOAT))


class ExportedNetwork:
    """An ONNX file on ONNX Runtime, so that scores are those of the file that ships."""

    def __init__(self, path: Path) -> None:
        try:
            self.session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors have no other common base.
            raise InputError(f"{path} is missing or is not an ONNX model. Make one with `export`.") from error

    def __call__(self, batch: Sample) -> tuple[Tensor, Tensor, Tensor]:
        """Warps, lenses and covariances, shaped as in `Prediction`."""
        feeds = (
            {n: x[i : i + 1].numpy() for n, x in zip(INPUTS, batch.inputs, strict=True)}
            for i in range(len(batch.image))
        )
        answers = [self.session.run(["warp", "lens", "covariance"], feed) for feed in feeds]
        warp, lens, covariance = (torch.tensor(np.concatenate(parts)) for parts in zip(*answers, strict=True))
        return warp.flatten(1, 2), lens, covariance
