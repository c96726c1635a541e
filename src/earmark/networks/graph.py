"""Writing ONNX graphs with int8 convolutions.

ONNX Runtime's own quantiser gives a whole tensor one scale, and needs sample data. Here each channel has its own,
folded into the weights, and its range comes from the statistics that batch normalisation stored.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from scipy.special import ndtr

from earmark.core.arrays import Floats, Ints

CONTRIB = "com.microsoft"
DEVIATIONS = 10.0  # from a channel's mean to the end of its range
LARGEST_WEIGHT = 64  # AVX2 adds pairs of products in 16 bits, so larger ones would give other results there
SIGNED_ZERO = 128


@dataclass(frozen=True)
class QuantisedTensor:
    """A (1, height, width, channel) uint8 tensor, in which a value stands for step * (value - zero) + offset."""

    name: str
    step: Floats  # by channel, like the next three
    mean: Floats  # of the values
    deviation: Floats
    offset: Floats | float = 0
    zero: int = 0

    @classmethod
    def signed(cls, mean: Floats, deviation: Floats) -> QuantisedTensor:
        return cls("", (np.abs(mean) + DEVIATIONS * deviation) / 127, mean, deviation, zero=SIGNED_ZERO)

    @classmethod
    def rectified(cls, mean: Floats, deviation: Floats) -> QuantisedTensor:
        """The quantisation of a ReLU of normal values. The ReLU needs no node, since uint8 saturates at zero."""
        ratio = mean / deviation
        above, density = ndtr(ratio), np.exp(-(ratio**2) / 2) / np.sqrt(2 * np.pi)
        first = mean * above + deviation * density
        second = (mean**2 + deviation**2) * above + mean * deviation * density
        return cls("", (mean.clip(0) + DEVIATIONS * deviation) / 255, first, np.sqrt((second - first**2).clip(1e-12)))


class Graph:
    """Collects nodes; each method returns the tensor that it made."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[tuple[object, ...], onnx.TensorProto] = {}

    def node(self, operator: str, *inputs: str | np.ndarray | np.generic, **attributes: Any) -> str:
        names = [given if isinstance(given, str) else self._constant(np.asarray(given)) for given in inputs]
        output = f"{operator}{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def conv(
        self,
        x: QuantisedTensor,
        kernel: Floats,
        bias: Floats,
        into: QuantisedTensor,
        stride: tuple[int, int] = (1, 1),
        dilation: int = 1,
    ) -> QuantisedTensor:
        """A convolution that keeps the length. A kernel wider than 1 needs an input without an offset."""
        exact = kernel * x.step[:, None, None]
        whole, unit = to_int8(exact, axis=(1, 2, 3))
        # Bias correction: the bias takes up the mean error that rounding the weights causes.
        lost = (exact - whole * unit).sum(axis=(2, 3)) @ ((x.mean - x.offset) / x.step)
        bias = bias + lost + (kernel.sum(axis=(2, 3)) * x.offset).sum(axis=1)
        name = self.node(
            "QLinearConv",
            *_operand(x),
            *(whole, unit.ravel() / into.step, np.int8(0)),
            *_operand(into)[1:],
            np.rint(bias / unit.ravel()).clip(-(2**30), 2**30).astype(np.int32),
            domain=CONTRIB,
            channels_last=1,
            strides=stride,
            pads=[kernel.shape[2] // 2, kernel.shape[3] // 2 * dilation] * 2,
            dilations=[1, dilation],
        )
        return replace(into, name=name)

    def add(self, x: QuantisedTensor, y: QuantisedTensor, into: QuantisedTensor) -> QuantisedTensor:
        """A quantised sum. The per-channel steps of the three tensors must be proportional to one another."""
        (first, _, first_zero), (second, _, second_zero) = _operand(x), _operand(y)
        ratios = [np.float32((part.step / into.step).mean()) for part in (x, y)]
        operands = first, ratios[0], first_zero, second, ratios[1], second_zero, *_operand(into)[1:]
        return replace(into, name=self.node("QLinearAdd", *operands, domain=CONTRIB))

    def affine_relu(self, x: QuantisedTensor, scale: Floats, shift: Floats) -> QuantisedTensor:
        """Batch normalisation and ReLU as one clamp. The scale and shift are folded into the next layer's weights."""
        step, offset = scale * x.step, shift + scale * (x.offset - x.step * x.zero)
        bend = -offset / step
        low, high = (np.rint(np.where(side, bend, end)).clip(0, 255) for side, end in ((step > 0, 0), (step < 0, 255)))
        # A sum that saturates does the clamping, since ONNX Runtime has a uint8 Max and Min only from 1.24.
        name = self._saturating_sum(x.name, -low)
        name = self._saturating_sum(name, 255 - high) if (high < 255).any() else name
        never_on = np.maximum(offset, offset + 255 * step) < 0
        offset = np.where(never_on, -step * 255 * (step > 0), offset) + step * (low - (255 - high))
        spread = QuantisedTensor.rectified(scale * x.mean + shift, np.abs(scale) * x.deviation)
        return replace(spread, name=name, step=step, offset=offset)

    def _saturating_sum(self, x: str, terms: Floats) -> str:
        """`terms` are whole numbers by channel, and all of one sign."""
        one, zero = np.float32(1), 255 if (terms < 0).any() else 0
        operands = x, one, np.uint8(0), (terms + zero).astype(np.uint8), one, np.uint8(zero), one, np.uint8(0)
        return self.node("QLinearAdd", *operands, domain=CONTRIB)

    def to_steps(self, x: QuantisedTensor) -> str:
        """As floats, still in units of each channel's step."""
        return self.node("DequantizeLinear", *_operand(x))

    def from_steps(self, x: str, into: QuantisedTensor) -> QuantisedTensor:
        return replace(into, name=self.node("QuantizeLinear", x, *_operand(into)[1:]))

    def serialise(self, source: str, shape: list[int | str], result: str) -> bytes:
        inputs = [helper.make_tensor_value_info(source, onnx.TensorProto.FLOAT, shape)]
        outputs = [helper.make_tensor_value_info(result, onnx.TensorProto.FLOAT, None)]
        graph = helper.make_graph(self._nodes, "earmark", inputs, outputs, list(self._constants.values()))
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(CONTRIB, 1)]
        return bytes(helper.make_model(graph, opset_imports=operators, ir_version=8).SerializeToString())

    def _constant(self, value: np.ndarray) -> str:
        value = value.astype(np.float32) if value.dtype.kind == "f" else value
        key = value.dtype.str, value.shape, value.tobytes()
        if key not in self._constants:
            self._constants[key] = numpy_helper.from_array(value, f"constant{len(self._constants)}")
        return self._constants[key].name


def to_int8(weights: Floats, axis: int | tuple[int, ...]) -> tuple[Ints, Floats]:
    """Symmetric quantisation: the int8 weights, and their scale, which is shared along `axis`."""
    unit = np.abs(weights).max(axis=axis, keepdims=True).clip(1e-20) / LARGEST_WEIGHT
    return np.rint(weights / unit).astype(np.int8), unit


def _operand(x: QuantisedTensor) -> tuple[str, np.float32, np.uint8]:
    return x.name, np.float32(1), np.uint8(x.zero)
