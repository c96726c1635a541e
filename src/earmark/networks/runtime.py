"""ONNX Runtime sessions, set up alike for every network."""

import os
from pathlib import Path

from earmark.core.arrays import Floats
from earmark.core.errors import ModelError

# ONNX Runtime sends telemetry as soon as it is imported, unless this is set. Its API can only stop that afterwards.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


class Network:
    """An ONNX graph with one input and one output.

    It runs on one thread, since it is the calls that run in parallel.
    """

    def __init__(self, path: Path) -> None:
        onnxruntime.disable_telemetry_events()  # for a program that had loaded it already
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern = False  # nearly every input has a new length
        options.log_severity_level = 3
        try:
            self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no other base
            said = " ".join(str(error).split())
            raise ModelError(f"ONNX Runtime {onnxruntime.__version__} cannot load {path}: {said}") from error
        self.input_name = self._session.get_inputs()[0].name
        self.input_shapes: list[list[int | str | None]] = [given.shape for given in self._session.get_inputs()]
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def __call__(self, values: Floats) -> Floats:
        result: Floats = self._session.run(None, {self.input_name: values})[0]
        return result
