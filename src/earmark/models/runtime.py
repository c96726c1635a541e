"""ONNX Runtime sessions, set up alike for every network."""

from pathlib import Path

import onnxruntime

from earmark.arrays import Floats


class Network:
    """A graph with one input and one output, on one thread: calls run in parallel instead."""

    def __init__(self, path: Path) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern = False  # nearly every input has a new length
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self._input = self._session.get_inputs()[0].name

    def __call__(self, values: Floats) -> Floats:
        result: Floats = self._session.run(None, {self._input: values})[0]
        return result
