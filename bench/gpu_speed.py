"""Times Dia, Tortoise and VALL-E on a GPU beside PyTorch in bf16, at full size on random weights.

It needs only torch, transformers, scipy and what they install.
"""

import argparse
import contextlib
import ctypes
import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import codec_speed
import dia_speed
import numpy as np
import torch
import tortoise_peer
import valle_peer
from encodec_files import random_encodec
from library import BUILD, PHONEMES, PRECISIONS, PROGRESS, RAW, Model, SpeakOptions, strings
from measures import medians
from snake_files import save_dac

STEP_TARGET, OTHER_TARGET = 3, 1


def timed(work: Callable[[], object]) -> float:
    """With all that PyTorch has queued."""
    start = time.perf_counter()
    work()
    if torch.accelerator.is_available():
        torch.accelerator.synchronize()
    return time.perf_counter() - start


class Bench:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.folder: Path = args.folder

    def saved(self, name: str, save: Callable[[Path], object]) -> Path:
        path = self.folder / name
        if not path.exists():
            save(self.folder / "unfinished")
            (self.folder / "unfinished").rename(path)
        return path

    def model(self, path: Path, *parts: str) -> contextlib.closing[Model]:
        return contextlib.closing(Model(path, 0, self.args.precision, parts))

    @contextlib.contextmanager
    def as_peer(self) -> Iterator[None]:
        torch.set_default_dtype(torch.bfloat16)
        with torch.device(self.args.torch_device):
            yield
        torch.set_default_dtype(torch.float32)

    def compare(
        self, what: str, target: int, m: Model, ours: Callable[[], float], peer: Callable[[], float]
    ) -> None:
        seconds = medians({"utter": ours, "peer": peer}, self.args.rounds)
        ratio = seconds["peer"] / seconds["utter"]
        print(
            f"{what}: utter ({m.types}) {seconds['utter'] * 1e3:.2f} ms, PyTorch (bf16) "
            f"{seconds['peer'] * 1e3:.2f} ms, a ratio of {ratio:.2f}, which "
            f"{'meets' if ratio >= target else 'MISSES'} the target of {target}",
            flush=True,
        )


def stage_seconds(model: Model, text: str, stage: str, options: SpeakOptions) -> float:
    """From a stage's first report of progress to its end, where the speech is given up."""
    times: list[float] = []
    ended = False

    def note(_user: int, name: bytes, done: int, total: int) -> bool:
        nonlocal ended
        if times or name.decode() == stage:
            times.append(time.perf_counter())
            ended = name.decode() != stage or 0 < total == done
        return ended

    options.progress = PROGRESS(note)
    try:
        next(model.stream(text, options))
    except RuntimeError:
        if not ended:
            raise
    return (times[-1] if ended else time.perf_counter()) - times[0]


def dia(b: Bench) -> None:
    """A step is the difference between two lengths. Ours includes its frame of the codec."""
    folder, dac = b.saved("dia", dia_speed.save_dia), b.saved("dac", save_dac)
    frames: int = round(b.args.seconds * dia_speed.RATE / dia_speed.HOP)
    least = dia_speed.DELAY + 2
    peer = dia_speed.Transformers(b.folder, "bfloat16")
    peer.model.to(b.args.torch_device)
    prompt = peer.processor(text=[dia_speed.PIECE]).to(b.args.torch_device)

    def generate(rows: int) -> None:
        peer.model.generate(**prompt, **dia_speed.SAMPLING, max_new_tokens=rows)

    def speak(rows: int) -> None:
        options = SpeakOptions(seed=1, settings=strings([f"max_tokens={rows}"]), flags=RAW)
        assert sum(map(len, m.stream(dia_speed.PIECE, options))) > (rows - least) * dia_speed.HOP

    def step(run: Callable[[int], None]) -> float:
        return (timed(partial(run, least + frames)) - timed(partial(run, least))) / frames

    with b.model(folder, f"codec={dac}") as m:
        b.compare("Dia, a step", STEP_TARGET, m, partial(step, speak), partial(step, generate))

    codes = torch.randint(1024, (1, 9, frames))
    decoder = peer.processor.audio_tokenizer.to(b.args.torch_device, torch.bfloat16)
    rows, out = codec_speed.as_rows(codes), np.empty(frames * dia_speed.HOP, np.float32)
    with contextlib.closing(codec_speed.Utter(dac, 0)) as m:
        b.compare(
            "Dia, the codec",
            OTHER_TARGET,
            m,
            lambda: timed(lambda: m.run(codec_speed.CODES, rows, codec_speed.AUDIO, out)),
            lambda: timed(lambda: decoder.decode(audio_codes=codes.to(decoder.device))),
        )


def tortoise(b: Bench) -> None:
    """Our steps include a share of the prompt, and our denoiser the sampler."""
    text, prompt_rows, steps = "The ferry left early that morning.", 20, 16
    folder = b.saved("tortoise", tortoise_peer.save_tortoise)
    codes = round(b.args.seconds * 22050 / 1024)
    frames = codes * 4 * 24000 // 22050

    def ours(stage: str, count: int, *settings: str) -> float:
        common = ["preset=short", f"max_mel_tokens={codes}", f"diffusion_iterations={steps}"]
        options = SpeakOptions(seed=1, settings=strings([*common, *settings]), flags=RAW)
        return stage_seconds(m, text, stage, options) / count

    def sample(takes: int) -> None:
        gpt.start(takes, prompt_rows + codes)
        latest = torch.zeros(takes, dtype=torch.long)
        for past in range(prompt_rows, prompt_rows + codes):
            latest = gpt.step(latest, past)
            assert not (latest == tortoise_peer.STOP_CODE).all()

    def diffuse() -> None:
        mel, condition = (torch.randn(2, n, frames) for n in (100, tortoise_peer.WIDTH))
        for waves in torch.randn(steps, tortoise_peer.WIDTH):
            denoiser.estimate(mel, condition, waves)

    def theirs(work: Callable[[], None], count: int) -> float:
        return timed(work) / count

    with b.as_peer(), b.model(folder) as m:
        gpt = tortoise_peer.Gpt(folder / "autoregressive.pth")
        for takes in (1, 16):
            b.compare(
                f"Tortoise, a step in a batch of {takes}",
                STEP_TARGET,
                m,
                partial(ours, "sampling", codes, f"num_autoregressive_samples={takes}"),
                partial(theirs, partial(sample, takes), codes),
            )
        denoiser = tortoise_peer.Denoiser(folder / "diffusion_decoder.pth")
        denoiser.start(frames)
        b.compare(
            "Tortoise, a guided step of diffusion",
            OTHER_TARGET,
            m,
            partial(ours, "diffusion", steps, "num_autoregressive_samples=1", "temperature=0"),
            partial(theirs, diffuse, steps),
        )


def valle(b: Bench) -> None:
    """Both sides have a voice of three seconds. Our other levels include the first of the sound."""
    path, codec = b.saved("valle.sft", valle_peer.save_valle), b.saved("encodec", random_encodec)
    frames, prompt_frames, symbols = round(b.args.seconds * 75), 225, 48
    clip, voice = b.folder / "clip.wav", ctypes.c_void_p()
    dia_speed.save_clip(clip, 3 * dia_speed.RATE // dia_speed.HOP)

    def ours(stage: str, count: int) -> float:
        settings = strings(["ar_temperature=0", f"max_duration={frames}"])
        options = SpeakOptions(settings=settings, flags=RAW | PHONEMES, cloned=voice)
        return stage_seconds(m, "ðə" * symbols, stage, options) / count

    with b.as_peer(), b.model(path, f"codec={codec}", f"vocoder={codec}") as m:
        m.call("utter_voice_open", m.model, strings([str(clip)]), None, ctypes.byref(voice))
        prompt = torch.randint(valle_peer.CODES, (prompt_frames, valle_peer.LEVELS))
        peer = valle_peer.Peer(path, [1, *[90] * symbols, 2], prompt)
        first = torch.randint(valle_peer.CODES, (frames,))
        b.compare(
            "VALL-E, a step",
            STEP_TARGET,
            m,
            partial(ours, "frames", frames),
            lambda: timed(lambda: peer.first_level(frames)) / frames,
        )
        b.compare(
            "VALL-E, the other levels",
            OTHER_TARGET,
            m,
            partial(ours, "levels", 1),
            lambda: timed(lambda: peer.other_levels(first)),
        )
        m.library.utter_voice_free(voice)


MODELS = {"dia": dia, "tortoise": tortoise, "vall-e": valle}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--folder", type=Path, default=BUILD / "bench" / "gpu", help="needs 11 GB")
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--torch-device", default=torch.accelerator.current_accelerator(True))
    parser.add_argument("--precision", choices=PRECISIONS, default="auto")
    parser.add_argument("--seconds", type=float, default=5, help="of speech")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if not args.torch_device:
        parser.error("PyTorch finds no GPU; install a build for yours, or give --torch-device")

    os.environ |= {"UTTER_DEVICE": args.device, "UTTER_CACHE": "off"}
    torch.set_grad_enabled(False)
    args.folder.mkdir(parents=True, exist_ok=True)
    print(f"utter on {args.device}, PyTorch {torch.__version__} on {args.torch_device}")
    for name in args.models:
        MODELS[name](Bench(args))


if __name__ == "__main__":
    main()
