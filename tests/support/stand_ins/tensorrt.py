"""The part of TensorRT that we call, on ONNX Runtime, with only the names that each version has.

A layer that may run in FP16 has its inputs and outputs rounded. STAND_IN_FAULT makes something go wrong.
"""

import ctypes
import os
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
from onnx import TensorProto, helper

from wa_rectify.network.onnx_runtime import onnxruntime

__version__, _FAULT = os.environ["STAND_IN_VERSION"], os.environ.get("STAND_IN_FAULT", "")
_MAJOR, float32 = int(__version__.split(".")[0]), TensorProto.FLOAT
BuilderFlag = SimpleNamespace(**{"FP16": 1, "PREFER_PRECISION_CONSTRAINTS": 2} if _MAJOR < 11 else {})
NetworkDefinitionCreationFlag = SimpleNamespace(**{"EXPLICIT_BATCH": 0} if _MAJOR < 11 else {})
MemoryPoolType = SimpleNamespace(**{"WORKSPACE": 0} if _MAJOR > 8 else {})


class Logger:
    ERROR = 1

    def __init__(self, severity):
        pass


class _Config:
    __slots__ = ("flags", "max_workspace_size") if _MAJOR == 8 else ("flags", "set_memory_pool_limit")

    def __init__(self):
        self.flags = set()
        if _MAJOR > 8:
            self.set_memory_pool_limit = lambda pool, size: None

    def set_flag(self, flag):
        self.flags.add(flag)


class _Layer:
    def __init__(self, node, types):
        self.node, self.name, self.num_outputs, self.precision = node, node.name, len(node.output), None
        self.type = SimpleNamespace(name="IDENTITY" if node.op_type == "Cast" else node.op_type)
        self.get_output = lambda index: SimpleNamespace(dtype=types.get(node.output[index]))
        self.set_output_type = lambda index, dtype: None


class OnnxParser:
    def __init__(self, network, logger):
        self._network = network

    def parse(self, data):
        model = self._network.model = onnx.shape_inference.infer_shapes(onnx.load_from_string(data))
        types = {
            tensor.name: tensor.type.tensor_type.elem_type
            for tensor in [*model.graph.value_info, *model.graph.output]
        }
        layers = [_Layer(node, types) for node in model.graph.node]
        vars(self._network).update(layers=layers, num_layers=len(layers), get_layer=layers.__getitem__)
        return True


class Builder:
    def __init__(self, logger):
        self.create_builder_config = _Config

    def create_network(self, flags):
        assert flags == (_MAJOR == 8)
        return SimpleNamespace()

    def build_serialized_network(self, network, config):
        with Path(os.environ["XDG_CACHE_HOME"], "builds").open("a") as log:
            log.write(f"{os.getpid()}\n")
        if _FAULT == "crash":
            os._exit(139)
        time.sleep(100 * (_FAULT == "slow"))
        nodes = []
        for layer in network.layers:
            is_free = (
                not layer.precision and layer.type.name != "IDENTITY" and layer.get_output(0).dtype == float32
            )
            nodes += _in_half(layer.node) if 1 in config.flags and is_free else [layer.node]
        graph = network.model.graph
        graph = helper.make_graph(nodes, "engine", graph.input, graph.output, graph.initializer)
        model = helper.make_model(graph, opset_imports=network.model.opset_import, ir_version=7)
        model.doc_string = (
            "wrong" if _FAULT == "wrong" or (_FAULT == "overflow" and 1 in config.flags) else ""
        )
        return memoryview(model.SerializeToString())


def _in_half(node):
    def rounded(source, target):
        return [
            helper.make_node("Cast", [source], [f"{target}.16"], to=TensorProto.FLOAT16),
            # An old ONNX Runtime drops two casts that follow each other.
            helper.make_node("Concat", [f"{target}.16"], [f"{target}.kept"], axis=0),
            helper.make_node("Cast", [f"{target}.kept"], [target], to=TensorProto.FLOAT),
        ]

    inputs = [f"{node.name}.{index}" for index in range(len(node.input))]
    before = [cast for pair in zip(node.input, inputs, strict=True) for cast in rounded(*pair)]
    return [
        *before,
        helper.make_node(node.op_type, inputs, [f"{node.name}.out"]),
        *rounded(f"{node.name}.out", node.output[0]),
    ]


class _Engine:
    def __init__(self, data):
        self._session = onnxruntime.InferenceSession(data, providers=["CPUExecutionProvider"])
        self._tensors = tensors = [*self._session.get_inputs(), *self._session.get_outputs()]
        if _MAJOR == 8:
            self.num_bindings, self.get_binding_shape = len(tensors), lambda index: tensors[index].shape
        else:
            self.num_io_tensors, self.get_tensor_shape = len(tensors), {t.name: t.shape for t in tensors}.get

    def __getitem__(self, index):
        return self._tensors[index].name

    def create_execution_context(self):
        return self

    def execute_v2(self, addresses):
        arrays = {
            tensor.name: np.ctypeslib.as_array(
                ctypes.cast(address, ctypes.POINTER(ctypes.c_float)), tensor.shape
            )
            for tensor, address in zip(self._tensors, addresses, strict=True)
        }
        results = self._session.run(
            None, {tensor.name: arrays[tensor.name] for tensor in self._session.get_inputs()}
        )
        for tensor, result in zip(self._session.get_outputs(), results, strict=True):
            arrays[tensor.name][:] = result + 0.01 * (self._session.get_modelmeta().description == "wrong")
        return True


class Runtime:
    def __init__(self, logger):
        self.deserialize_cuda_engine = _Engine
