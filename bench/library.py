"""The built library, through ctypes."""

import ctypes
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]

BUILD = Path(os.environ.get("UTTER_BUILD", Path(__file__).resolve().parent.parent / "build"))
PRECISIONS = ["auto", "f32", "bf16", "q16", "q8", "q4"]
RAW, PHONEMES, VOICE_FILES = 1, 2, 32  # flags of SpeakOptions

PROGRESS = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_uint64, ctypes.c_uint64
)
STRINGS = ctypes.POINTER(ctypes.c_char_p)


class ModelOptions(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_uint32) for name in ("size", "threads", "precision", "flags")),
        ("device", ctypes.c_char_p),
        ("parts", STRINGS),
    )


class SpeakOptions(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_uint32),
        ("speed", ctypes.c_float),
        ("seed", ctypes.c_uint64),
        ("voice", ctypes.c_char_p),
        ("settings", STRINGS),
        ("flags", ctypes.c_uint64),
        ("cloned", ctypes.c_void_p),
        ("codes_file", ctypes.c_char_p),
        ("language", ctypes.c_char_p),
        ("progress", PROGRESS),
    )


def strings(items: Sequence[str]) -> Any:
    """Ends with NULL."""
    return (ctypes.c_char_p * (len(items) + 1))(*(item.encode() for item in items))


class Model:
    def __init__(
        self, path: Path, threads: int, precision: str = "auto", parts: Sequence[str] = ()
    ) -> None:
        self.library = ctypes.CDLL(str(BUILD / "libutter.so"))
        self.library.utter_last_error.restype = ctypes.c_char_p
        self.library.utter_model_precision.restype = ctypes.c_char_p
        self.model = ctypes.c_void_p()
        options = ModelOptions(ctypes.sizeof(ModelOptions), threads, PRECISIONS.index(precision))
        options.parts = strings(parts)
        self.call("utter_model_open", bytes(path), ctypes.byref(options), ctypes.byref(self.model))
        self.types: str = self.library.utter_model_precision(self.model).decode()

    def call(self, function: str, *arguments: object) -> None:
        if getattr(self.library, function)(*arguments):
            raise RuntimeError(self.library.utter_last_error().decode())

    def stream(self, text: str, options: SpeakOptions) -> Iterator[Samples]:
        options.size = ctypes.sizeof(options)
        stream, count = ctypes.c_void_p(), ctypes.c_size_t()
        self.call(
            "utter_speak", self.model, text.encode(), ctypes.byref(options), ctypes.byref(stream)
        )
        try:
            while True:
                block = np.empty(32768, np.float32)
                capacity = ctypes.c_size_t(len(block))
                self.call("utter_stream_read", stream, block.ctypes, capacity, ctypes.byref(count))
                if count.value == 0:
                    return
                yield block[: count.value]
        finally:
            self.library.utter_stream_free(stream)

    def close(self) -> None:
        self.library.utter_model_close(self.model)
