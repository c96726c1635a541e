"""Frozen dataclasses of arrays as .npz files: a JSON outline and plain arrays, with no pickles."""

import dataclasses
import io
import json
import zipfile
import zlib
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from types import UnionType
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

import numpy as np

from earmark.core.errors import ModelError
from earmark.formats.model_migrations import MIGRATIONS, Arrays, stored_array

LARGE_ARRAY = 500_000  # values. A larger array is a subspace or a cohort, and int8 is precise enough for those

Model = TypeVar("Model")


def to_bytes(model: object, *, compressed: bool = True) -> bytes:
    arrays: dict[str, Any] = {}
    outline = {"kind": type(model).__name__, "version": 1 + len(MIGRATIONS), "model": _outline(model, "model", arrays)}
    file = io.BytesIO()
    save = np.savez_compressed if compressed else np.savez
    save(file, outline=np.frombuffer(json.dumps(outline).encode(), np.uint8), **arrays)
    return file.getvalue()


def from_bytes[Model](kind: type[Model], data: bytes, name: str, field: str = "") -> Model:
    """`name` is for messages. With `field`, only that part is read."""
    with _opened(data, name) as (outline, arrays):
        model: Model = _restore(kind, outline["model"][field] if field else outline["model"], arrays)
    return model


def kind_of(data: bytes, name: str) -> str:
    with _opened(data, name) as (outline, _):
        return str(outline["kind"])


@contextmanager
def _opened(data: bytes, name: str) -> Iterator[tuple[Any, Arrays]]:
    """The outline and the arrays, migrated to the present format. The zip format's checksums reveal any damage."""
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as file:
            arrays = ChainMap({}, cast(Arrays, file))  # what a migration adds stays in memory
            outline = json.loads(arrays["outline"].tobytes())
            if outline["version"] > 1 + len(MIGRATIONS):
                raise ModelError(f"{name} was made by a newer earmark: upgrade earmark to use it")
            for migrate in MIGRATIONS[outline["version"] - 1 :]:
                migrate(outline, arrays)
            yield outline, arrays
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, TypeError, ValueError) as error:
        raise ModelError(f"{name} is damaged or is not an earmark model: copy it again, or train it again") from error


def _outline(value: Any, path: str, arrays: dict[str, Any]) -> Any:
    if isinstance(value, np.ndarray):
        if value.size > LARGE_ARRAY:
            step = np.abs(value).max(axis=-1, keepdims=True).clip(1e-30) / 127
            arrays[f"{path}.step"], value = step.astype(np.float32), np.rint(value / step).astype(np.int8)
        arrays[path] = value.astype(np.float32) if value.dtype.kind == "f" else value
        return path
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: _outline(item, f"{path}.{key}", arrays) for key, item in value.items()}
    if isinstance(value, tuple):
        return [_outline(item, f"{path}.{index}", arrays) for index, item in enumerate(value)]
    return value


def _restore(kind: Any, outline: Any, arrays: Arrays) -> Any:
    if isinstance(kind, UnionType):  # X | None
        return None if outline is None else _restore(get_args(kind)[0], outline, arrays)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return kind(**{name: _restore(hint, outline[name], arrays) for name, hint in get_type_hints(kind).items()})
    if get_origin(kind) is dict:
        return {key: _restore(get_args(kind)[1], item, arrays) for key, item in outline.items()}
    if get_origin(kind) is tuple:
        return tuple(_restore(get_args(kind)[0], item, arrays) for item in outline)
    if kind in (bool, int, float, str):
        return kind(outline)
    return stored_array(arrays, outline)
