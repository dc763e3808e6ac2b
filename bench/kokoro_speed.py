"""Times utter's Kokoro beside onnxruntime, taking turns on the same phonemes and cores."""

import argparse
import re
from functools import partial

from kokoro_engines import RATE, Onnx, Utter, add_voice_option, model_path
from library import BUILD
from measures import machine_limits, medians, peak_megabytes, start_benchmark
from piper_speed import PARAGRAPH, TWENTY_WORDS, first_audio_ms, times_real_time
from summary import Row, record

F32_WORK, DECODER_WORK, RESBLOCK_WORK = 3.3, 4.0, 47.8  # GFLOP for a second of audio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_voice_option(parser)
    parser.add_argument("--precisions", nargs="+", default=["auto", "f32"])
    args = start_benchmark(parser, rounds=3)

    ours = {name: Utter(args.voice, args.threads, name) for name in args.precisions}
    peer = Onnx(args.voice, args.threads)  # second, or utter would get its copy of espeak-ng
    engines: dict[str, Onnx | Utter] = {"onnxruntime": peer, **ours}
    sentences = [peer.phonemes(s) for s in re.split(r"(?<=[.?!])\s+", PARAGRAPH)[:3]]
    runs = {name: partial(engine.run, sentences) for name, engine in engines.items()}
    speed = medians({k: partial(times_real_time, s, RATE) for k, s in runs.items()}, args.rounds)
    starts = {name: partial(engine.speak, TWENTY_WORDS) for name, engine in engines.items()}
    first = medians({name: partial(first_audio_ms, s) for name, s in starts.items()}, args.rounds)

    peak = machine_limits(args.threads)
    print("| Engine | Types | Times real time | Ratio | Of the limit | First audio |")
    print("|---|---|---|---|---|---|")
    for name, rate in speed.items():
        label, types = (f"utter {name}", ours[name].types) if name in ours else (name, "f32")
        limit = peak["f32" if types == "f32" else "16-bit"]
        blocks = peak["8-bit"] if "int8" in types else limit
        share = rate * (F32_WORK / peak["f32"] + DECODER_WORK / limit + RESBLOCK_WORK / blocks)
        ratio = rate / speed["onnxruntime"]
        print(
            f"| {label} | {types} | {rate:.2f} | {ratio:.2f} | {share:.0%} | {first[name]:.0f} ms |"
        )
        if name == args.precisions[0]:
            row = Row(
                "Kokoro", f"{rate:.1f} times real time", "onnxruntime", ratio, share, first[name]
            )

    command = [BUILD / "utter", "say", "-m", model_path(), "--voice", args.voice]
    row.megabytes = peak_megabytes([*command, f"--threads={args.threads}"], PARAGRAPH)
    print(f"\nutter's peak memory: {row.megabytes:.0f} MB")
    record(args, row)


if __name__ == "__main__":
    main()
