"""The built library, through ctypes."""

import ctypes
import os
from pathlib import Path

BUILD = Path(os.environ.get("UTTER_BUILD", Path(__file__).resolve().parent.parent / "build"))
PRECISIONS = ["auto", "f32", "bf16", "q16", "q8", "q4"]


class ModelOptions(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_uint32) for name in ("size", "threads", "precision"))


class Model:
    def __init__(self, path: Path, threads: int, precision: str = "auto") -> None:
        self.library = ctypes.CDLL(str(BUILD / "libutter.so"))
        self.library.utter_last_error.restype = ctypes.c_char_p
        self.library.utter_model_precision.restype = ctypes.c_char_p
        self.model = ctypes.c_void_p()
        options = ModelOptions(ctypes.sizeof(ModelOptions), threads, PRECISIONS.index(precision))
        self.call("utter_model_open", bytes(path), ctypes.byref(options), ctypes.byref(self.model))
        self.types: str = self.library.utter_model_precision(self.model).decode()

    def call(self, function: str, *arguments: object) -> None:
        if getattr(self.library, function)(*arguments):
            raise RuntimeError(self.library.utter_last_error().decode())

    def close(self) -> None:
        self.library.utter_model_close(self.model)
