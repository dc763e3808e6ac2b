"""Times utter's Kokoro beside onnxruntime and OpenVINO, in turns on the same phonemes and cores."""

import argparse
import subprocess
import sys
from functools import partial

import kokoro_engines
from kokoro_engines import PEERS, RATE, Peer, Utter, add_voice_option, model_path
from library import BUILD
from measures import machine_limits, medians, peak_megabytes, start_benchmark
from piper_speed import PARAGRAPH, TWENTY_WORDS, first_audio_ms, times_real_time
from summary import Row, record

F32_WORK, DECODER_WORK, RESBLOCK_WORK = 3.3, 4.0, 47.8  # GFLOP for a second of audio


def phonemes(text: str) -> list[str]:
    command = [str(BUILD / "utter"), "text", "--ipa", "-m", str(model_path())]
    return subprocess.check_output(command, input=text, encoding="utf-8").splitlines()


def share_of_limit(speed: float, types: str, peak: dict[str, float]) -> float:
    limit = peak["f32" if types == "f32" else "16-bit"]
    blocks = peak["8-bit"] if "int8" in types and peak["8-bit"] else limit  # 0 without byte dots
    return speed * (F32_WORK / peak["f32"] + DECODER_WORK / limit + RESBLOCK_WORK / blocks)


def peak_memory(name: str, args: argparse.Namespace) -> float:
    """For the whole paragraph, in a process of the engine's own. A peer's includes Python."""
    if name in PEERS:
        alone = [sys.executable, kokoro_engines.__file__, name, args.voice, args.threads]
        return peak_megabytes(alone, "\n".join(phonemes(PARAGRAPH)))
    options = "--voice", args.voice, "--threads", args.threads, "--precision", name
    return peak_megabytes([BUILD / "utter", "say", "-m", model_path(), *options], PARAGRAPH)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_voice_option(parser)
    parser.add_argument("--precisions", nargs="+", default=["auto"])
    parser.add_argument("--peers", nargs="+", default=list(PEERS), choices=PEERS)
    parser.add_argument("--sentences", type=int, default=3)
    parser.add_argument("--peer-memory", action="store_true", help="measure the peers' too")
    args = start_benchmark(parser, rounds=3)

    ours = {name: Utter(args.voice, args.threads, name) for name in args.precisions}
    peers = {name: PEERS[name](args.voice, args.threads) for name in args.peers}
    engines: dict[str, Peer | Utter] = {**peers, **ours}
    sentences = phonemes(PARAGRAPH)[: args.sentences]
    runs = {name: partial(engine.run, sentences) for name, engine in engines.items()}
    speed = medians({k: partial(times_real_time, s, RATE) for k, s in runs.items()}, args.rounds)
    starts = {name: partial(engine.speak, TWENTY_WORDS) for name, engine in ours.items()}
    starts |= {name: partial(peer.run, phonemes(TWENTY_WORDS)) for name, peer in peers.items()}
    first = medians({k: partial(first_audio_ms, s) for k, s in starts.items()}, args.rounds, False)

    peak, fastest = machine_limits(args.threads), max(peers, key=lambda name: speed[name])
    print("| Engine | Types | Times real time | Ratio | Of the limit | First audio | Peak memory |")
    print("|---|---|---|---|---|---|---|")
    for name, rate in speed.items():
        label, types = f"utter {name}" if name in ours else name, engines[name].types
        ratio, share = rate / speed[fastest], share_of_limit(rate, types, peak)
        memory = peak_memory(name, args) if name in ours or args.peer_memory else None
        print(
            f"| {label} | {types} | {rate:.2f} | {ratio:.2f} | {share:.0%} | {first[name]:.0f} ms "
            f"| {f'{memory:.0f} MB' if memory else ''} |",
            flush=True,
        )
        if name == args.precisions[0]:
            times = f"{rate:.1f} times real time"
            record(args, Row("Kokoro", times, fastest, ratio, share, first[name], memory))


if __name__ == "__main__":
    main()
