from pathlib import Path

import onnx
import pytest
import torch

from wa_train.data.paper_warps import KINDS
from wa_train.export import ExportedNetwork, export
from wa_train.frame import PX
from wa_train.protocol import paper_scores
from wa_train.pruning import prune
from wa_train.validation import predict

SHIPPED = Path(__file__).parents[2] / "models" / "wa_rectify.onnx"
IN_TENSORRT_8_2 = {
    *("Abs", "Add", "AveragePool", "Cast", "Clip", "Concat", "Conv", "Div", "Erf", "Exp", "Flatten"),
    *("Gather", "Gemm", "Identity", "Log", "MatMul", "Mul", "Pow", "ReduceMax", "ReduceMean", "ReduceSum"),
    *("Relu", "Reshape", "Resize", "Shape", "Sigmoid", "Slice", "Softmax", "Split", "Sqrt", "Squeeze"),
    *("Sub", "Tanh", "Transpose", "Unsqueeze"),
}
"""Add to these only from docs/operators.md of onnx-tensorrt's 8.2 release."""


def assert_fits_tensorrt(path):
    model = onnx.load(path)
    assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", 13)]
    assert {node.op_type for node in model.graph.node} <= IN_TENSORRT_8_2
    kernels = {node.input[1] for node in model.graph.node if node.op_type == "Conv"}
    assert kernels <= {tensor.name for tensor in model.graph.initializer}


def test_the_export_fits_tensorrt_and_agrees_with_pytorch(network, batch, tmp_path):
    prune(network, 0.9, [batch])
    export(network, tmp_path / "model.onnx")
    assert_fits_tensorrt(tmp_path / "model.onnx")
    warp, *lens = ExportedNetwork(tmp_path / "model.onnx")(batch)
    wanted_warp, *wanted_lens = predict(network, batch)
    assert (warp - wanted_warp).norm(dim=2).max() < 0.1 * PX
    torch.testing.assert_close(lens, wanted_lens, rtol=1e-2, atol=1e-4)


def test_the_shipped_model_is_small_and_fits_tensorrt():
    assert SHIPPED.stat().st_size <= 35e6
    assert_fits_tensorrt(SHIPPED)


@pytest.mark.parametrize("kind", KINDS)
def test_the_shipped_model_undoes_the_papers_warps(kind, scenes):
    scores = paper_scores(ExportedNetwork(SHIPPED), scenes.photos, kind, border=True)
    assert scores["network"].psnr_db > max(25, scores["mean warp"].psnr_db + 5)
