"""utter.h, as far as this package uses it."""

import ctypes
import os
from collections.abc import Iterable
from ctypes import POINTER, c_char_p, c_float, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

OK, NEED_TEXT = 0, 11
SPEAK_RAW, SPEAK_PHONEMES, SPEAK_SEEDED, SPEAK_PATIENT, SPEAK_VOICE_FILES = 1, 2, 4, 8, 32
COMPLETE_SEEDED = 4
PRECISIONS = ("auto", "f32", "bf16", "q16", "q8", "q4")
Strings = POINTER(c_char_p)


class Error(Exception):
    """Its message names the cause and the remedy, and `status` is a utter_status."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class ModelOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_uint32),
        ("threads", c_uint32),
        ("precision", c_uint32),
        ("flags", c_uint32),
        ("device", c_char_p),
        ("parts", Strings),
    )


class SpeakOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_uint32),
        ("speed", c_float),
        ("seed", c_uint64),
        ("voice", c_char_p),
        ("settings", Strings),
        ("flags", c_uint64),
        ("cloned", c_void_p),
        ("codes_file", c_char_p),
        ("language", c_char_p),
        ("progress", c_void_p),
        ("user", c_void_p),
        ("markup", c_uint64),
        ("lexicon", c_void_p),
        ("dialogue_voice", c_char_p),
    )


class CompleteOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_uint32),
        ("flags", c_uint32),
        ("seed", c_uint64),
        ("settings", Strings),
        ("stops", Strings),
    )


class Setting(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("help", c_char_p),
        ("min", ctypes.c_double),
        ("max", ctypes.c_double),
        ("whole", c_int),
        ("choices", c_char_p),
        ("default_value", ctypes.c_double),
    )


def sized(options: ctypes.Structure) -> Any:
    options.size = ctypes.sizeof(options)
    return ctypes.byref(options)


def c_string(text: str | os.PathLike[str] | None) -> bytes | None:
    encoded = None if text is None else os.fsencode(text)
    if encoded and 0 in encoded:
        raise ValueError(f"{text!r} holds a zero byte")
    return encoded


def c_strings(items: Iterable[str | os.PathLike[str]]) -> Any:
    encoded = [*map(c_string, items), None]
    return (c_char_p * len(encoded))(*encoded)


# The name after "utter_", the result, and the arguments; "P" is any pointer.
_P = c_void_p
_SIGNATURES: tuple[tuple[Any, ...], ...] = (
    ("last_error", c_char_p),
    ("version", c_char_p),
    ("model_open", c_int, _P, _P, _P),
    ("model_close", None, _P),
    ("model_sample_rate", c_uint32, _P),
    ("model_precision", c_char_p, _P),
    ("model_voice_at", c_char_p, _P, c_size_t),
    ("model_language_at", c_char_p, _P, c_size_t),
    ("model_setting_at", POINTER(Setting), _P, c_size_t),
    ("voice_open", c_int, _P, _P, _P, _P),
    ("voice_from_samples", c_int, _P, _P, c_size_t, c_uint32, _P, _P),
    ("voice_save", c_int, _P, _P),
    ("voice_free", None, _P),
    ("stream_open", c_int, _P, _P, _P),
    ("stream_write", c_int, _P, _P, c_size_t),
    ("stream_flush", c_int, _P, c_uint32),
    ("stream_end", c_int, _P),
    ("stream_read", c_int, _P, _P, c_size_t, _P),
    ("stream_warning", c_char_p, _P),
    ("stream_free", None, _P),
    ("completion_open", c_int, _P, _P, _P),
    ("completion_write", c_int, _P, _P, c_size_t),
    ("completion_read", c_int, _P, _P, _P),
    ("completion_free", None, _P),
    ("writer_open_file", c_int, _P, c_uint32, _P, _P),
    ("writer_write", c_int, _P, _P, c_size_t),
    ("writer_finish", c_int, _P),
    ("writer_free", None, _P),
)

library = ctypes.CDLL(os.environ.get("UTTER_LIBRARY") or str(Path(__file__).with_name("libutter")))
for _name, _result, *_arguments in _SIGNATURES:
    _function = getattr(library, "utter_" + _name)
    _function.restype, _function.argtypes = _result, _arguments


def check(status: int) -> int:
    if status not in (OK, NEED_TEXT):
        raise Error(library.utter_last_error().decode(errors="replace"), status)
    return status


class Handle:
    """Owns what a C function makes, and keeps alive what that needs."""

    def __init__(self, free: Any, make: Any, *arguments: object) -> None:
        self._as_parameter_ = c_void_p()
        self._free, self._needs = free, arguments
        check(make(*arguments, ctypes.byref(self._as_parameter_)))

    def __del__(self) -> None:
        self._free(self._as_parameter_)
