"""Read the weights out of a PyTorch checkpoint, without PyTorch and without unpickling."""

import math
import pickletools
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from earmark.core.arrays import Floats


def load_weights(path: Path) -> dict[str, Floats]:
    """The float tensors of a flat state dictionary, by name.

    The pickle is only scanned for its strings and integers, so nothing in it can run. Each
    tensor appears there as: name, "storage", type, key, device, size, ")", offset, shape, ")".
    """
    with zipfile.ZipFile(path) as bundle:
        index = next(name for name in bundle.namelist() if name.endswith("/data.pkl"))
        tokens = list(_literals(bundle.read(index)))
        weights: dict[str, Floats] = {}
        for at, token in enumerate(tokens):
            if token != "storage" or tokens[at + 1] != "FloatStorage":
                continue
            name, key, offset = str(tokens[at - 1]), tokens[at + 2], int(tokens[at + 6])
            shape = [int(size) for size in tokens[at + 7 : tokens.index(")", at + 7)]]
            storage = bundle.read(index.replace("data.pkl", f"data/{key}"))
            weights[name] = np.frombuffer(storage, "<f4", math.prod(shape), 4 * offset).reshape(shape)
    return weights


def _literals(pickled: bytes) -> Iterator[str | int]:
    """Strings, integers, storage type names, and ")" where a tuple ends."""
    memo: dict[int, str | int | None] = {}
    last: str | int | None = None
    for opcode, argument, _ in pickletools.genops(pickled):
        previous, last = last, None
        if opcode.name in ("BINPUT", "LONG_BINPUT"):
            memo[int(str(argument))] = previous
        elif opcode.name in ("BINGET", "LONG_BINGET"):
            last = memo[int(str(argument))]
        elif opcode.name == "GLOBAL" and str(argument).endswith("Storage"):
            last = str(argument).split()[-1]
        elif opcode.name.startswith(("BININT", "BINUNICODE")):
            last = argument
        elif opcode.name.startswith("TUPLE"):
            last = ")"
        if last is not None:
            yield last
