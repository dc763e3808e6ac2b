"""The Python package against the command, which UTTER names, on two published models."""

import array
import gc
import os
import subprocess
import tempfile
import unittest
import wave
from pathlib import Path

import numpy as np
import utter

TEXT = "It costs $3. Café, anyone?"


def command(*arguments):
    return subprocess.check_output([os.environ["UTTER"], *arguments])


class Speech(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.model = utter.Model()

    def test_samples_are_the_command_s(self):
        options = "--seed 0 --speed 2 --set noise_w=0.5 --format pcm --sample-format f32"
        want = np.frombuffer(command("say", TEXT, *options.split()), np.float32)
        got = self.model.say(TEXT, seed=0, speed=2, settings={"noise_w": 0.5})
        np.testing.assert_array_equal(got, want, strict=True)
        self.assertEqual(self.model.sample_rate, 22050)
        self.assertEqual(self.model.languages, ["en_US"])

    def test_settings_show_the_voice_s_own_defaults(self):
        shown = {name: setting.default for name, setting in self.model.settings.items()}
        self.assertEqual(shown["noise_w"], 0.333)  # The family's is 0.8.
        np.testing.assert_array_equal(
            self.model.say(TEXT, seed=0, settings=shown), self.model.say(TEXT, seed=0)
        )

    def test_sound_comes_before_the_text_has_ended(self):
        left = list(TEXT)
        blocks = self.model.stream((left.pop(0) for _ in TEXT), seed=1)
        first = next(blocks)
        self.assertTrue(left)
        whole = np.concatenate([first, *blocks])
        np.testing.assert_array_equal(whole, self.model.say(TEXT, seed=1))

    def test_a_flush_gives_all_the_sound_so_far(self):
        blocks = []

        def parts():
            yield from ("Let me see", utter.FLUSH)
            whole = self.model.say("Let me see", seed=1)
            np.testing.assert_array_equal(np.concatenate(blocks), whole)

        for block in self.model.stream(parts(), seed=1):
            blocks += [block]

    def test_a_stream_keeps_its_model(self):
        blocks = utter.Model(threads=1).stream("Hi.", seed=1)
        gc.collect()
        np.testing.assert_array_equal(np.concatenate(list(blocks)), self.model.say("Hi.", seed=1))

    def test_a_saved_file_is_the_command_s(self):
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs = Path(folder, "a.wav"), Path(folder, "b.wav")
            utter.save(ours, self.model.say("Hi.", seed=1), self.model.sample_rate)
            command("say", "Hi.", "--seed", "1", "-o", theirs)
            self.assertEqual(ours.read_bytes(), theirs.read_bytes())

    def test_mistakes_are_named(self):
        for kind, words, call in (
            (utter.Error, "no model or file", lambda: utter.Model("absent")),
            (utter.Error, "none named", lambda: self.model.stream("a", voice="x")),
            (utter.Error, "no second voice", lambda: self.model.say("a", dialogue_voice="1")),
            (utter.Error, "empty", lambda: self.model.say("")),
            (utter.Error, "do not clone", lambda: self.model.clone("a.wav")),
            (utter.Error, "do not clone", lambda: self.model.clone_samples([0.5], 8000)),
            (TypeError, "no option 'pace'", lambda: self.model.say("a", pace=2)),
            (ValueError, "zero byte", lambda: utter.Model("a\0b")),
            (ValueError, "one channel", lambda: utter.save("a.wav", [[0, 0]], 8000)),
        ):
            with self.subTest(words), self.assertRaisesRegex(kind, words):
                call()


class Samples(unittest.TestCase):
    """Both calls that take samples read them alike, and a file shows what they read."""

    WANT = np.array([0, 64, -64, 127, -128]) * 256

    def saved(self, samples):
        with tempfile.TemporaryDirectory() as folder:
            utter.save(Path(folder, "a.wav"), samples, 8000)
            with wave.open(f"{folder}/a.wav") as file:
                return np.frombuffer(file.readframes(file.getnframes()), "<i2")

    def test_integers_of_every_width_span_their_range(self):
        for kind in ("i1", "u1", "<i2", ">i2", "u2", "i4", "u4", "i8", "u8"):
            bits = 8 * np.dtype(kind).itemsize
            middle = 2 ** (bits - 1) if "u" in kind else 0
            samples = np.array([int(x) * 2**bits // 2**16 + middle for x in self.WANT], kind)
            with self.subTest(kind):
                np.testing.assert_array_equal(self.saved(samples), self.WANT)

    def test_other_forms_of_one_channel(self):
        floats, shorts = self.WANT / 32768, self.WANT.astype(np.int16)
        for samples in (
            floats,
            floats.astype(np.float16),
            list(floats),
            list(shorts),
            shorts[:, None],
            floats[None],
            np.repeat(shorts, 2)[::2],
            array.array("h", shorts),
            memoryview(shorts.tobytes()).cast("h"),
        ):
            with self.subTest(samples):
                np.testing.assert_array_equal(self.saved(samples), self.WANT)
        np.testing.assert_array_equal(self.saved([0, 1, -1]), [0, 32767, -32768])

    def test_what_would_be_noise_or_silence_is_refused(self):
        model = utter.Model()
        for kind, words, samples in (
            (ValueError, "no sound in int64", self.WANT.tolist()),
            (ValueError, "no sound in int32", self.WANT.astype(np.int32)),
            (ValueError, "reach 32768", self.WANT.astype(np.float32)),
            (TypeError, "frombuffer", b"12"),
            (TypeError, "frombuffer", bytearray(4)),
            (TypeError, "frombuffer", memoryview(bytes(4))),
            (TypeError, "floats or integers", [True]),
            (TypeError, "floats or integers", np.ones(2, complex)),
            (TypeError, "floats or integers", ["0.5"]),
            (ValueError, "one channel", np.zeros((9, 2))),
            (ValueError, "one channel", 0.5),
        ):
            for call in (self.saved, lambda given: model.clone_samples(given, 8000)):
                with self.subTest(samples), self.assertRaisesRegex(kind, words):
                    call(samples)


class Text(unittest.TestCase):
    def test_text_is_the_command_s(self):
        want = command("complete", "-m", "pythia-70m", "-s", "3", "-n", "9", "--stop", "zz", "Once")
        got = utter.Model("pythia-70m").complete(
            "Once", seed=3, stops=["zz"], settings={"max_tokens": 9}
        )
        self.assertEqual("".join(got).strip(), want.decode().strip())
