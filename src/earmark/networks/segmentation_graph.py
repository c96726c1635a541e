"""Rebuild pyannote's segmentation network (Plaquet and Bredin, 2023) for telephone audio.

The graph maps (window, 1, sample) at 8 kHz to (window, step, class) log probabilities, as the original does for the
same audio at 16 kHz. Its recurrent layers are int8.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from earmark.core.arrays import Floats
from earmark.networks.graph import CONTRIB, Graph, to_int8

STRIDE, POOL = 5, 3  # of the first filters at 8 kHz, and of the pooling after each convolution
TAPS, LEAD = 140, 7  # the filters at 8 kHz, and how many samples early they start
PASSBAND_HZ = 3800
HIDDEN = 128


def build_segmentation(original: Path) -> bytes:
    model, graph = onnx.load(original), Graph()
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}

    def normalised(x: str, name: str) -> str:
        return graph.node("InstanceNormalization", x, *_pair(weights, f"sincnet.{name}"))

    x = _filtered(graph, normalised("samples", "wav_norm1d"), weights["/sincnet/conv1d.0/Concat_2_output_0"][:, 0])
    x = graph.node("LeakyRelu", normalised(x, "norm1d.0"))
    for layer in (1, 2):
        kernel, bias = _pair(weights, f"sincnet.conv1d.{layer}")
        x = graph.node("Conv", x, kernel[:, :, None], bias)
        x = graph.node("MaxPool", x, kernel_shape=[1, POOL], strides=[1, POOL])
        x = graph.node("LeakyRelu", normalised(x, f"norm1d.{layer}"))
    x = graph.node("Transpose", graph.node("Squeeze", x, np.array([2])), perm=[2, 0, 1])
    for node in model.graph.node:
        if node.op_type == "LSTM":
            x = _recurrent(graph, x, *(weights[name] for name in node.input[1:4]))
    matrices = [weights[node.input[1]] for node in model.graph.node if node.op_type == "MatMul"]
    for matrix, name in zip(matrices, ("linear.0", "linear.1", "classifier"), strict=True):
        x = graph.node("Add", graph.node("MatMul", x, matrix), weights[f"{name}.bias"])
        x = graph.node("LogSoftmax" if name == "classifier" else "LeakyRelu", x)
    return graph.serialise("samples", ["windows", 1, "samples"], graph.node("Transpose", x, perm=[1, 0, 2]))


def _filtered(graph: Graph, x: str, filters: Floats) -> str:
    """SincNet's convolution, magnitude and max-pooling. A pool's samples are stacked as channels, which is quicker."""
    narrow, width = _at_half_rate(filters), STRIDE * POOL
    kernel = np.concatenate([np.pad(narrow, ((0, 0), (n * STRIDE, (POOL - 1 - n) * STRIDE))) for n in range(POOL)])
    kernel = kernel.reshape(len(kernel), 1, -1, width).transpose(0, 3, 1, 2)
    x = graph.node("Pad", x, np.array([0, 0, LEAD, 0, 0, 2 * LEAD]))
    length = graph.node("Shape", x, start=2)
    end = graph.node("Sub", length, graph.node("Mod", length, np.array([width])))
    x = graph.node("Reshape", graph.node("Slice", x, np.array([0]), end, np.array([2])), np.array([0, 1, -1, width]))
    x = graph.node("Transpose", x, perm=[0, 3, 1, 2])
    # A sixteenth channel lets ONNX Runtime use its fast layout.
    x = graph.node("Pad", x, np.array([0, 0, 0, 0, 0, 1, 0, 0]))
    kernel = np.pad(kernel, ((0, 0), (0, 1), (0, 0), (0, 0)))
    return graph.node("Max", *(graph.node("Abs", graph.node("Conv", x, phase)) for phase in np.split(kernel, POOL)))


def _at_half_rate(filters: Floats) -> Floats:
    """The filters at 8 kHz that come nearest to these, in least squares over the telephone band."""
    turn = -2j * np.pi * np.linspace(0, PASSBAND_HZ, 1000)[:, None] / 8000
    wanted, basis = np.exp(turn * np.arange(filters.shape[1]) / 2) @ filters.T, np.exp(turn * (np.arange(TAPS) - LEAD))
    solution: Floats = np.linalg.lstsq(
        np.vstack([basis.real, basis.imag]), np.vstack([wanted.real, wanted.imag]), 1e-2
    )[0]
    return solution.T


def _recurrent(graph: Graph, x: str, forward: Floats, feedback: Floats, bias: Floats) -> str:
    (first, first_unit), (second, second_unit) = (to_int8(w.transpose(0, 2, 1), 1) for w in (forward, feedback))
    zero = np.zeros((2, 4 * HIDDEN), np.int8)
    inputs = x, first, second, bias, "", "", "", "", first_unit[:, 0], zero, second_unit[:, 0], zero
    x = graph.node("DynamicQuantizeLSTM", *inputs, domain=CONTRIB, hidden_size=HIDDEN, direction="bidirectional")
    return graph.node("Reshape", graph.node("Transpose", x, perm=[0, 2, 1, 3]), np.array([0, 0, -1]))


def _pair(weights: dict[str, Floats], name: str) -> tuple[Floats, Floats]:
    return weights[f"{name}.weight"], weights[f"{name}.bias"]
