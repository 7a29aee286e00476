"""The network as one ONNX file that TensorRT 8.2 can read."""

import io
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from wa_rectify.errors import InputError
from wa_rectify.io.files.access import replacing
from wa_rectify.network.onnx_runtime import onnxruntime
from wa_train.checkpoint import with_weights
from wa_train.data.samples import Sample
from wa_train.frame import NODES, SIDE
from wa_train.network.corrector import Corrector
from wa_train.settings import Architecture
from wa_train.validation import Answers

OPSET = 13
INPUTS = ("image", "mask", "aspect")
OUTPUTS = ("warp", "control_points", "flow", "lens", "covariance", "down", "down_sigma")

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
            (found.down / (found.down.square().sum() + 1e-12).sqrt()).reshape(1, 3),
            found.down_sigma_deg.reshape(1),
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
    helper.set_model_props(model, {"architecture": network.settings.model_dump_json()})
    onnx.checker.check_model(model, full_check=True)
    with replacing(path) as temporary:
        onnx.save(model, temporary)


def load_network(path: Path) -> Corrector:
    """The network in an exported file, to train further."""
    try:
        model = onnx.load(path)
        settings = Architecture.model_validate_json(
            {p.key: p.value for p in model.metadata_props}["architecture"]
        )
    except (OSError, DecodeError, KeyError) as error:
        raise InputError(
            f"{path} is missing, or was not made by `export`. Give a run's network.pt."
        ) from error
    tensors = {t.name.removesuffix(".half"): numpy_helper.to_array(t) for t in model.graph.initializer}
    # The exporter stores equal tensors once.
    copies = [node for node in model.graph.node if node.op_type == "Identity" and node.input[0] in tensors]
    tensors |= {node.output[0]: tensors[node.input[0]] for node in copies}
    weights = {
        name.removeprefix("network."): torch.tensor(values).float()
        for name, values in tensors.items()
        if name.startswith("network.")
    }
    return with_weights(settings, weights)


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

    def __call__(self, batch: Sample) -> Answers:
        feeds = (
            {n: x[i : i + 1].numpy() for n, x in zip(INPUTS, batch.inputs, strict=True)}
            for i in range(len(batch.image))
        )
        answers = [self.session.run(Answers._fields, feed) for feed in feeds]
        warp, *others = (torch.tensor(np.concatenate(parts)) for parts in zip(*answers, strict=True))
        return Answers(warp.flatten(1, 2), *others)
