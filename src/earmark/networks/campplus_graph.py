"""Build CAM++ (Wang et al., Interspeech 2023) as an ONNX graph from its checkpoint's weights.

The graph maps (1, 1, band, frame) filterbanks to a (1, 192) embedding. Its large convolutions are int8.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import onnx

from earmark.core.arrays import Floats
from earmark.networks.graph import SIGNED_ZERO, Graph, QuantisedTensor

DENSE_BLOCKS = ((12, 1), (24, 2), (16, 2))  # layers, dilation
GROWTH = 32  # channels that each layer adds
CONTEXT_FRAMES = 100
NORM_EPSILON = 1e-5
FBANK_STEP = 0.12


def build_campplus(weights: Mapping[str, Floats]) -> bytes:
    graph = _CamGraph(weights)
    x = graph.front_end("fbank")
    segments = graph.segments(x.name)
    for block, (layers, dilation) in enumerate(DENSE_BLOCKS, 1):
        transit = f"xvector.transit{block}"
        grown = graph.entering(f"{transit}.nonlinear.batchnorm")
        for layer in range(1, layers + 1):
            x = graph.dense_layer(x, f"xvector.block{block}.tdnnd{layer}", dilation, segments, grown)
        x = graph.affine_relu(x, *graph.affine(f"{transit}.nonlinear.batchnorm"))
        if block < len(DENSE_BLOCKS):
            following = graph.entering(f"xvector.block{block + 1}.tdnnd1.nonlinear1.batchnorm")
            x = graph.conv(x, *graph.folded(f"{transit}.linear"), following)
        else:
            x = graph.conv_relu(x, f"{transit}.linear", "xvector.out_nonlinear.batchnorm")
    return graph.serialise("fbank", [1, 1, 80, "frames"], graph.embedding(x))


class _CamGraph(Graph):
    def __init__(self, weights: Mapping[str, Floats]) -> None:
        super().__init__()
        self._weights = weights

    def front_end(self, fbank: str) -> QuantisedTensor:
        steps = self.node("QuantizeLinear", fbank, np.float32(FBANK_STEP), np.uint8(SIGNED_ZERO))
        # ONNX Runtime's fast convolution needs four channels. The three copies get no weight.
        steps = self.node("Transpose", self.node("Concat", *[steps] * 4, axis=1), perm=[0, 2, 3, 1])
        quantised = QuantisedTensor(steps, np.full(4, FBANK_STEP), np.zeros(4), np.ones(4), zero=SIGNED_ZERO)
        kernel, bias = self.folded("head.conv1", "head.bn1")
        kernel = np.pad(kernel, ((0, 0), (0, 3), (0, 0), (0, 0)))
        x = self.conv(quantised, kernel, bias, QuantisedTensor.rectified(*self._leaving("head.bn1")))
        for layer in ("head.layer1", "head.layer2"):
            x = self._residual_pair(x, layer)
        x = self.conv_relu(x, "head.conv2", "head.bn2", stride=(2, 1))
        flat = self.node("Reshape", self.node("Transpose", x.name, perm=[0, 2, 3, 1]), np.array([1, 1, -1, 320]))
        x = QuantisedTensor(flat, x.step.repeat(10), x.mean.repeat(10), x.deviation.repeat(10))
        x = self.conv_relu(x, "xvector.tdnn.linear", "xvector.tdnn.nonlinear.batchnorm", stride=(1, 2))
        return replace(x, offset=x.step * SIGNED_ZERO, zero=SIGNED_ZERO)  # the zero point of the dense block

    def _residual_pair(self, x: QuantisedTensor, layer: str) -> QuantisedTensor:
        """Two residual blocks, the first of which halves the bands. The tensors that they add must share one scale."""
        norms = [self._leaving(f"{layer}.{name}") for name in ("0.shortcut.1", "0.bn2", "1.bn2")]
        middle = QuantisedTensor.rectified(norms[0][0] + norms[1][0], np.hypot(norms[0][1], norms[1][1]))
        last = QuantisedTensor.rectified(middle.mean + norms[2][0], np.hypot(middle.deviation, norms[2][1]))
        step = np.maximum(middle.step, last.step)
        branch = QuantisedTensor("", 1.5 * step, *norms[0], zero=SIGNED_ZERO)
        shortcut = self.conv(x, *self.folded(f"{layer}.0.shortcut.0", f"{layer}.0.shortcut.1"), branch, (2, 1))
        for name, stride, total in ((f"{layer}.0", (2, 1), middle), (f"{layer}.1", (1, 1), last)):
            y = self.conv_relu(x, f"{name}.conv1", f"{name}.bn1", stride)
            y = self.conv(y, *self.folded(f"{name}.conv2", f"{name}.bn2"), branch)
            x = shortcut = self.add(y, shortcut, replace(total, step=step))
        return x

    def segments(self, x: str) -> tuple[str, str]:
        """For context-aware masking.

        Each frame's segment, and a matrix giving a segment's mean plus the overall mean.
        """
        one = np.array(1)
        segment = self.node("Div", self.node("Range", np.array(0), self._length(x), one), np.array(CONTEXT_FRAMES))
        count = self.node("Add", self.node("ReduceMax", segment, keepdims=0), one)
        inside = self.node("OneHot", segment, count, np.array([0.0, 1]), axis=0)
        overall = self.node("Reciprocal", self.node("ReduceSum", inside))
        return segment, self.node("Add", self.node("LpNormalization", inside, p=1), overall)

    def dense_layer(
        self, x: QuantisedTensor, name: str, dilation: int, segments: tuple[str, str], grown: QuantisedTensor
    ) -> QuantisedTensor:
        """`x` with the layer's channels added. `grown` describes all the channels of the finished block."""
        known, new = len(x.step), slice(len(x.step), len(x.step) + GROWTH)
        hidden = self.affine_relu(x, *self.affine(f"{name}.nonlinear1.batchnorm"))
        hidden = self.conv_relu(hidden, f"{name}.linear1", f"{name}.nonlinear2.batchnorm")
        (kernel, bias), cam = self.folded(f"{name}.cam_layer.linear_local"), f"{name}.cam_layer"
        # No normalisation follows, so the range is a guess: twice what independent inputs would give.
        deviation = 2 * np.sqrt((kernel**2).sum(axis=(2, 3)) @ hidden.deviation**2) + 1e-6
        local = QuantisedTensor.signed(kernel.sum(axis=(2, 3)) @ hidden.mean, deviation)
        local = self.conv(hidden, kernel, bias, local, dilation=dilation)
        # The gate is constant within a segment, so it is computed once for each, not for each frame.
        context = self.node("MatMul", segments[1], self.to_steps(hidden))
        context = self.node("Relu", self._linear(context, f"{cam}.linear1", hidden.step))
        gate = self.node("Sigmoid", self._linear(context, f"{cam}.linear2", 1))
        gate = self.node("Gather", self.node("Mul", gate, local.step / grown.step[new]), segments[0], axis=2)
        added = self.from_steps(self.node("Mul", self.to_steps(local), gate), grown)
        joined, step = self.node("Concat", x.name, added.name, axis=3), np.append(x.step, grown.step[new])
        offset = np.append(np.broadcast_to(x.offset, known), np.zeros(GROWTH))
        return QuantisedTensor(joined, step, grown.mean[: new.stop], grown.deviation[: new.stop], offset, SIGNED_ZERO)

    def embedding(self, x: QuantisedTensor) -> str:
        steps = self.to_steps(x)
        mean = self.node("ReduceMean", steps, axes=[2])
        squares = self.node("ReduceSumSquare", self.node("Sub", steps, mean), axes=[2])
        freedom = self.node("Cast", self.node("Sub", self._length(x.name), np.array(1)), to=onnx.TensorProto.FLOAT)
        pooled = self.node("Concat", mean, self.node("Sqrt", self.node("Div", squares, freedom)), axis=3)
        norm = "xvector.dense.nonlinear.batchnorm"
        return self.node("Flatten", self._linear(pooled, "xvector.dense.linear", np.tile(x.step, 2), norm))

    def _linear(self, x: str, name: str, step: Floats | float, norm: str | None = None) -> str:
        kernel, bias = self.folded(name, norm)
        return self.node("Add", self.node("MatMul", x, (kernel[:, :, 0, 0] * step).T), bias)

    def conv_relu(self, x: QuantisedTensor, name: str, norm: str, stride: tuple[int, int] = (1, 1)) -> QuantisedTensor:
        return self.conv(x, *self.folded(name, norm), QuantisedTensor.rectified(*self._leaving(norm)), stride)

    def folded(self, name: str, norm: str | None = None) -> tuple[Floats, Floats]:
        """A convolution's kernel and bias, with the normalisation after it folded in."""
        kernel = self._weights[f"{name}.weight"].astype(float)
        kernel = kernel.reshape(*kernel.shape[:2], -1, kernel.shape[-1])
        scale, shift = self.affine(norm) if norm else (np.ones(len(kernel)), np.zeros(len(kernel)))
        return kernel * scale[:, None, None, None], self._weights.get(f"{name}.bias", 0) * scale + shift

    def affine(self, norm: str) -> tuple[Floats, Floats]:
        mean, variance = (self._weights[f"{norm}.running_{part}"].astype(float) for part in ("mean", "var"))
        scale = self._weights.get(f"{norm}.weight", 1) / np.sqrt(variance + NORM_EPSILON)
        return scale, self._weights.get(f"{norm}.bias", 0) - scale * mean

    def entering(self, norm: str) -> QuantisedTensor:
        """The quantisation of a batch normalisation's input, from its running statistics."""
        mean, variance = (self._weights[f"{norm}.running_{part}"].astype(float) for part in ("mean", "var"))
        return QuantisedTensor.signed(mean, np.sqrt(variance + NORM_EPSILON))

    def _leaving(self, norm: str) -> tuple[Floats, Floats]:
        """The mean and deviation of a batch normalisation's output."""
        return self._weights[f"{norm}.bias"].astype(float), np.abs(self._weights[f"{norm}.weight"].astype(float))

    def _length(self, x: str) -> str:
        return self.node("Gather", self.node("Shape", x), np.array(2))
