"""Speech and text from the files that model makers publish: a thin layer over libutter.

>>> model = utter.Model("kokoro")
>>> utter.save("hello.wav", model.say("Hello.", voice="af_heart"), model.sample_rate)

Threads may share a model, and calls release the GIL. Memory is freed with the last reference.
"""

import ctypes
import enum
import itertools
import math
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _library as c
from ._library import Error, library

__all__ = ["FLUSH", "Error", "Model", "Samples", "Setting", "SpeechOptions", "Voice", "save"]
__version__: str = library.utter_version().decode()

Samples: TypeAlias = NDArray[np.float32]
_Path: TypeAlias = str | os.PathLike[str]
_Settings: TypeAlias = Mapping[str, float | str]
_BLOCK = 32768  # samples
_LOUDEST = 16  # Floats past this are integers that were cast without scaling.


class _Cue(enum.Enum):
    FLUSH = enum.auto()


FLUSH = _Cue.FLUSH
"""Among the parts of a stream's text: all that came before is spoken, with no wait for more."""


class Voice:
    """A cloned voice, from Model.clone()."""

    def __init__(self, handle: c.Handle) -> None:
        self._handle = handle

    def save(self, path: _Path) -> None:
        c.check(library.utter_voice_save(self._handle, c.c_string(path)))


class Setting(NamedTuple):
    """One of Model.settings. The default is None if it depends on the rest of the request."""

    help: str
    default: float | str | None
    min: float
    max: float
    choices: list[str]  # empty if it takes a number


def _setting(row: c.Setting) -> Setting:
    choices = row.choices.decode().split("|") if row.choices else []
    default = row.default_value
    if math.isnan(default):
        default = None
    elif row.whole:
        default = choices[int(default)] if choices else int(default)
    return Setting(row.help.decode(), default, row.min, row.max, choices)


class SpeechOptions(TypedDict, total=False):
    """As the options of `utter say`; `settings` are those of its --set."""

    voice: _Path | Voice
    dialogue_voice: str
    language: str
    speed: float
    seed: int
    raw: bool
    phonemes: bool
    settings: _Settings


def _assignments(pairs: Mapping[str, object] | None) -> Any:
    return c.c_strings(f"{key}={value}" for key, value in (pairs or {}).items())


def _from_integers(array: NDArray[Any], peak: float) -> NDArray[Any]:
    """As in audio files, the type's range is full scale, and unsigned silence is its middle."""
    bits = 8 * array.itemsize
    if bits > 16 and 0 < peak <= 2 ** (bits // 2):
        raise ValueError(
            f"the samples reach only {peak:.0f}, which is no sound in {array.dtype}; give them "
            "their own type, as in numpy.array(samples, numpy.int16), or give floats from -1 to 1"
        )
    return array.astype(np.float64) / 2.0 ** (bits - 1) - (array.dtype.kind == "u")


def _mono(samples: ArrayLike) -> Samples:
    if isinstance(samples, bytes | bytearray | memoryview) and memoryview(samples).format == "B":
        raise TypeError(
            "bytes do not tell the samples' type; give numpy.frombuffer(samples, numpy.int16), "
            "or the type that they have"
        )
    array = np.asarray(samples)
    if array.dtype.kind not in "fiu":
        raise TypeError(f"the samples have the type {array.dtype}; give floats or integers")
    if array.ndim == 2 and 1 in array.shape and array.shape != (1, 2):  # not a frame of stereo
        array = array.ravel()
    if array.ndim != 1:
        raise ValueError(f"the samples have the shape {array.shape}; give one channel")
    peak = max(-float(array.min(initial=0)), float(array.max(initial=0)))
    # Python's integers have no width, so [0, 1, 0, -1] means what floats would.
    is_whole_floats = isinstance(samples, list | tuple) and array.dtype == int and peak <= 1
    if array.dtype.kind != "f" and not is_whole_floats:
        array = _from_integers(array, peak)
    elif _LOUDEST < peak < np.inf:
        raise ValueError(f"the samples reach {peak:g}; give floats from -1 to 1, or integers")
    return np.ascontiguousarray(array, np.float32)


def _blocks(stream: c.Handle) -> Iterator[Samples]:
    """Until the end, or until it needs more text."""
    block, count = np.empty(_BLOCK, np.float32), ctypes.c_size_t()
    while True:
        c.check(library.utter_stream_read(stream, block.ctypes, _BLOCK, ctypes.byref(count)))
        while warning := library.utter_stream_warning(stream):
            warnings.warn(warning.decode(errors="replace"), stacklevel=3)
        if count.value == 0:
            return
        yield block[: count.value].copy()


def _speech(stream: c.Handle, text: str | Iterable[str | _Cue]) -> Iterator[Samples]:
    for part in [text] if isinstance(text, str) else text:
        if isinstance(part, _Cue):
            c.check(library.utter_stream_flush(stream, 0))
        else:
            encoded = part.encode()
            c.check(library.utter_stream_write(stream, encoded, len(encoded)))
        if not isinstance(text, str):
            yield from _blocks(stream)
    c.check(library.utter_stream_end(stream))
    yield from _blocks(stream)


def _turn(completion: c.Handle) -> Iterator[str]:
    text, size = ctypes.c_void_p(), ctypes.c_size_t()
    while True:
        c.check(library.utter_completion_read(completion, ctypes.byref(text), ctypes.byref(size)))
        if size.value == 0:
            return
        yield ctypes.string_at(text, size.value).decode()


class Model:
    """A short name, a hub repository, a folder or a file; by default, a small English voice."""

    def __init__(
        self,
        name: _Path | None = None,
        *,
        threads: int = 0,
        precision: Literal["auto", "f32", "bf16", "q16", "q8", "q4"] = "auto",
        device: str | None = None,
        parts: Mapping[str, _Path] | None = None,
    ) -> None:
        if precision not in c.PRECISIONS:
            raise ValueError(f"{precision!r} is not a precision; give one of {c.PRECISIONS}")
        options = c.ModelOptions(
            threads=threads,
            precision=c.PRECISIONS.index(precision),
            device=c.c_string(device),
            parts=_assignments(parts),
        )
        self._handle = c.Handle(
            library.utter_model_close, library.utter_model_open, c.c_string(name), c.sized(options)
        )
        self.sample_rate: int = library.utter_model_sample_rate(self._handle)
        self.precision: str = library.utter_model_precision(self._handle).decode()
        self.voices = self._names(library.utter_model_voice_at)
        self.languages = self._names(library.utter_model_language_at)
        rows = (library.utter_model_setting_at(self._handle, index) for index in itertools.count())
        self.settings: dict[str, Setting] = {
            row.contents.name.decode(): _setting(row.contents)
            for row in itertools.takewhile(bool, rows)
        }

    def _names(self, name_at: Any) -> list[str]:
        names = (name_at(self._handle, index) for index in itertools.count())
        return [name.decode() for name in itertools.takewhile(lambda n: n is not None, names)]

    def _open_stream(self, flags: int, given: SpeechOptions) -> c.Handle:
        if unknown := given.keys() - SpeechOptions.__optional_keys__:
            raise TypeError(f"there is no option {unknown.pop()!r}; see utter.SpeechOptions")
        flags |= c.SPEAK_RAW * given.get("raw", 0) | c.SPEAK_PHONEMES * given.get("phonemes", 0)
        options = c.SpeakOptions(
            speed=given.get("speed", 1),
            seed=given.get("seed", 0),
            settings=_assignments(given.get("settings")),
            flags=flags | c.SPEAK_SEEDED * ("seed" in given),
            language=c.c_string(given.get("language")),
            dialogue_voice=c.c_string(given.get("dialogue_voice")),
        )
        voice = given.get("voice")
        if isinstance(voice, Voice):
            options.cloned = voice._handle._as_parameter_
        else:
            options.voice = c.c_string(voice)
            options.flags |= c.SPEAK_VOICE_FILES * isinstance(voice, os.PathLike)
        return c.Handle(
            library.utter_stream_free, library.utter_stream_open, self._handle, c.sized(options)
        )

    def say(self, text: str, **options: Unpack[SpeechOptions]) -> Samples:
        """All the samples. `voice` is a name, a Voice, or the pathlib.Path of a Kokoro voice."""
        return np.concatenate(list(_speech(self._open_stream(c.SPEAK_PATIENT, options), text)))

    def stream(
        self, text: str | Iterable[str | _Cue], **options: Unpack[SpeechOptions]
    ) -> Iterator[Samples]:
        """The same samples, as they are made. The text too may come in parts, with FLUSH."""
        return _speech(self._open_stream(0, options), text)

    def clone(self, *paths: _Path, text: str | None = None) -> Voice:
        """From recordings, in which `text` is said, or from a saved voice."""
        arguments = self._handle, c.c_strings(paths), c.c_string(text)
        return Voice(c.Handle(library.utter_voice_free, library.utter_voice_open, *arguments))

    def clone_samples(self, samples: ArrayLike, sample_rate: int, text: str | None = None) -> Voice:
        mono = _mono(samples)
        arguments = self._handle, mono.ctypes, len(mono), sample_rate, c.c_string(text)
        return Voice(
            c.Handle(library.utter_voice_free, library.utter_voice_from_samples, *arguments)
        )

    def complete(
        self,
        prompt: str,
        *,
        seed: int | None = None,
        stops: Sequence[str] = (),
        settings: _Settings | None = None,
    ) -> Iterator[str]:
        """What a text model writes next, as it is made."""
        options = c.CompleteOptions(
            flags=0 if seed is None else c.COMPLETE_SEEDED,
            seed=seed or 0,
            settings=_assignments(settings),
            stops=c.c_strings([stops] if isinstance(stops, str) else stops),
        )
        arguments = self._handle, c.sized(options)
        handle = c.Handle(library.utter_completion_free, library.utter_completion_open, *arguments)
        encoded = prompt.encode()
        c.check(library.utter_completion_write(handle, encoded, len(encoded)))
        return _turn(handle)


def save(path: _Path, samples: ArrayLike, sample_rate: int) -> None:
    """Writes mono samples as WAV, FLAC, MP3, Opus, M4A, AAC or PCM, by the extension."""
    mono, arguments = _mono(samples), (c.c_string(path), sample_rate, None)
    writer = c.Handle(library.utter_writer_free, library.utter_writer_open_file, *arguments)
    c.check(library.utter_writer_write(writer, mono.ctypes, len(mono)))
    c.check(library.utter_writer_finish(writer))
