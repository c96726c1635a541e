"""Build CAM++ (Wang et al., Interspeech 2023) as an ONNX graph from its checkpoint's weights.

The graph maps (1, 1, band, frame) filterbanks to a (1, 192) embedding.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from earmark.arrays import Floats

DENSE_BLOCKS = ((12, 1), (24, 2), (16, 2))  # layers, dilation
CONTEXT_FRAMES = 100
NORM_EPSILON = 1e-5


def build_campplus(weights: Mapping[str, Floats]) -> bytes:
    graph = _Graph(weights)
    x = _front_end(graph, "fbank")
    x = graph.node("Reshape", x, np.array([1, 320, 1, -1]))
    x = graph.relu(graph.conv(x, "xvector.tdnn.linear", "xvector.tdnn.nonlinear.batchnorm", stride=(1, 2)))
    spread = _segment_spreader(graph, x)
    for block, (layers, dilation) in enumerate(DENSE_BLOCKS, 1):
        for layer in range(1, layers + 1):
            grown = _dense_layer(graph, x, f"xvector.block{block}.tdnnd{layer}", dilation, spread)
            x = graph.node("Concat", x, grown, axis=1)
        x = graph.relu(graph.norm(x, f"xvector.transit{block}.nonlinear.batchnorm"))
        last = block == len(DENSE_BLOCKS)
        x = graph.conv(x, f"xvector.transit{block}.linear", "xvector.out_nonlinear.batchnorm" if last else None)
    return graph.serialise("fbank", _embedding(graph, graph.relu(x)))


def _embedding(graph: "_Graph", x: str) -> str:
    mean = graph.node("GlobalAveragePool", x)
    centred = graph.node("Sub", x, mean)
    squares = graph.node("ReduceSumSquare", centred, axes=[3])
    freedom = graph.node("Cast", graph.node("Sub", graph.length(x), np.array(1)), to=onnx.TensorProto.FLOAT)
    pooled = graph.node("Concat", mean, graph.node("Sqrt", graph.node("Div", squares, freedom)), axis=1)
    return graph.node("Flatten", graph.conv(pooled, "xvector.dense.linear", "xvector.dense.nonlinear.batchnorm"))


def _front_end(graph: "_Graph", x: str) -> str:
    x = graph.relu(graph.conv(x, "head.conv1", "head.bn1"))
    for name in ("head.layer1.0", "head.layer1.1", "head.layer2.0", "head.layer2.1"):
        halves = name.endswith("0")
        y = graph.relu(graph.conv(x, f"{name}.conv1", f"{name}.bn1", stride=(1 + halves, 1)))
        y = graph.conv(y, f"{name}.conv2", f"{name}.bn2")
        if halves:
            x = graph.conv(x, f"{name}.shortcut.0", f"{name}.shortcut.1", stride=(2, 1))
        x = graph.relu(graph.node("Add", y, x))
    return graph.relu(graph.conv(x, "head.conv2", "head.bn2", stride=(2, 1)))


def _segment_spreader(graph: "_Graph", x: str) -> str:
    """A (segment, frame) matrix of ones that repeats each segment's value over its frames."""
    one = np.array(1)
    frames = graph.node("Range", np.array(0), graph.length(x), one)
    segment = graph.node("Div", frames, np.array(CONTEXT_FRAMES))
    count = graph.node("Add", graph.node("ReduceMax", segment, keepdims=0), one)
    return graph.node("OneHot", segment, count, np.array([0, 1], np.float32), axis=0)


def _dense_layer(graph: "_Graph", x: str, name: str, dilation: int, spread: str) -> str:
    x = graph.relu(graph.norm(x, f"{name}.nonlinear1.batchnorm"))
    x = graph.relu(graph.conv(x, f"{name}.linear1", f"{name}.nonlinear2.batchnorm"))
    local = graph.conv(x, f"{name}.cam_layer.linear_local", dilation=dilation)
    # The gate is constant within a segment, so it is computed once for each, not for each frame.
    span = [1, CONTEXT_FRAMES]
    segments = graph.node("AveragePool", x, kernel_shape=span, strides=span, pads=[0, 0, 0, CONTEXT_FRAMES - 1])
    context = graph.node("Add", segments, graph.node("GlobalAveragePool", x))
    hidden = graph.relu(graph.conv(context, f"{name}.cam_layer.linear1"))
    gate = graph.node("Sigmoid", graph.conv(hidden, f"{name}.cam_layer.linear2"))
    return graph.node("Mul", local, graph.node("MatMul", gate, spread))


def _norm_as_affine(weights: Mapping[str, Floats], name: str) -> tuple[Floats, Floats]:
    scale = weights.get(f"{name}.weight", 1) / np.sqrt(weights[f"{name}.running_var"] + NORM_EPSILON)
    return scale, weights.get(f"{name}.bias", 0) - scale * weights[f"{name}.running_mean"]


class _Graph:
    """Collects nodes; each method returns the name of the tensor that it made."""

    def __init__(self, weights: Mapping[str, Floats]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def node(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        output = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def length(self, x: str) -> str:
        return self.node("Gather", self.node("Shape", x), np.array(3))

    def relu(self, x: str) -> str:
        return self.node("Relu", x)

    def norm(self, x: str, name: str) -> str:
        # As a depthwise convolution, ONNX Runtime fuses it with the ReLU and keeps its fast layout.
        scale, bias = _norm_as_affine(self.weights, name)
        return self.node("Conv", x, scale.reshape(-1, 1, 1, 1), bias, group=len(scale))

    def conv(
        self, x: str, name: str, norm: str | None = None, stride: tuple[int, int] = (1, 1), dilation: int = 1
    ) -> str:
        """A convolution that keeps the length, with the normalisation after it folded in."""
        kernel = self.weights[f"{name}.weight"]
        kernel = kernel.reshape(*kernel.shape[:2], -1, kernel.shape[-1])
        bias = self.weights.get(f"{name}.bias", np.zeros(len(kernel), np.float32))
        if norm:
            scale, shift = _norm_as_affine(self.weights, norm)
            kernel, bias = kernel * scale[:, None, None, None], bias * scale + shift
        pads = [kernel.shape[2] // 2, kernel.shape[3] // 2 * dilation] * 2
        return self.node("Conv", x, kernel, bias, strides=stride, pads=pads, dilations=[1, dilation])

    def serialise(self, source: str, result: str) -> bytes:
        inputs = [helper.make_tensor_value_info(source, onnx.TensorProto.FLOAT, [1, 1, 80, "frames"])]
        outputs = [helper.make_tensor_value_info(result, onnx.TensorProto.FLOAT, [1, 192])]
        graph = helper.make_graph(self.nodes, "campplus", inputs, outputs, self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return bytes(model.SerializeToString())

    def _constant(self, value: np.ndarray) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(value, name))
        return name
