"""The Python package against the command, which UTTER names, on two published models."""

import gc
import os
import subprocess
import tempfile
import unittest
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

    def test_sound_comes_before_the_text_has_ended(self):
        left = list(TEXT)
        blocks = self.model.stream((left.pop(0) for _ in TEXT), seed=1)
        first = next(blocks)
        self.assertTrue(left)
        whole = np.concatenate([first, *blocks])
        np.testing.assert_array_equal(whole, self.model.say(TEXT, seed=1))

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
            (utter.Error, "empty", lambda: self.model.say("")),
            (utter.Error, "do not clone", lambda: self.model.clone("a.wav")),
            (utter.Error, "do not clone", lambda: self.model.clone_samples([0.5], 8000)),
            (TypeError, "no option 'pace'", lambda: self.model.say("a", pace=2)),
            (ValueError, "zero byte", lambda: utter.Model("a\0b")),
            (ValueError, "one channel", lambda: utter.save("a.wav", [[0, 0]], 8000)),
        ):
            with self.subTest(words), self.assertRaisesRegex(kind, words):
                call()


class Text(unittest.TestCase):
    def test_text_is_the_command_s(self):
        want = command("complete", "-m", "pythia-70m", "-s", "3", "-n", "9", "--stop", "zz", "Once")
        got = utter.Model("pythia-70m").complete(
            "Once", seed=3, stops=["zz"], settings={"max_tokens": 9}
        )
        self.assertEqual("".join(got).strip(), want.decode().strip())
