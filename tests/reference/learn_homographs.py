"""Learns the weights that choose between a homograph's two readings, by logistic regression.

    ninja -C build homograph_features
    learn_homographs.py TRAIN.tsv [--tenth N]

TRAIN.tsv is the training split of Wikipedia Homograph Data (Gorman, Mazovetskiy and Nikolaev, 2018;
Apache-2.0), with the columns homograph, wordid, sentence, start and end. Its prose has few stories
and no commands, so tests/data/text/homographs_training.txt adds some. The script prints the
accuracy on a tenth that it holds out, then learns from all and writes the table.
"""

import argparse
import csv
import math
import random
import re
import subprocess
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
OWN_SENTENCES = ROOT / "tests/data/text/homographs_training.txt"
TABLE = ROOT / "src/text/phonemes/homograph_weights.inc"
HEADING = """\
/* Written by tests/reference/learn_homographs.py. Learned from the project's own sentences and from
 * Wikipedia Homograph Data (Kyle Gorman, Gleb Mazovetskiy and Vitaly Nikolaev, 2018), which was
 * labelled by their annotators and is under the Apache License 2.0. */
"""

# The second reading in homograph_table.h is the one whose id ends in "vrb", but for these.
SECOND = """affect aged august_adj bass_corp bologna bow_nou-ship celtic_adj-nou-sports compress
    invalid_nou isolate jesus_es job_bible mate_nou minute_adj mobile_geo pasty_nou polish ravel_nou
    read_present reading_geo rodeo_geo row_2 sake_jp sow transform"""
FIRST = "wound_nou-vrb"
THIRD = "august_nam mobile_nou-art"  # The table lacks these, so they always count as errors.

EPOCHS = 8
RATES = (0.25, 0.18, 0.28)  # by feature_scope: shared, the word's own, and its topic
SHRINK = 0.13  # pulls each weight towards zero at each step, so that most end there
OWN_REPEATS = 4
STEPS_PER_UNIT = 24
SMALLEST = 2  # in steps; a weight up to this is left out


class Example(NamedTuple):
    sentence: str
    offset: int  # in bytes
    reading: int


Features = list[int]


def reading_of(wordid: str) -> int:
    if wordid in THIRD.split():
        return 2
    return int(wordid in SECOND.split() or (wordid.endswith("vrb") and wordid != FIRST))


def read_wikipedia(path: Path) -> list[Example]:
    with path.open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t")
        return [Example(r["sentence"], int(r["start"]), reading_of(r["wordid"])) for r in rows]


def read_own(path: Path) -> list[Example]:
    """Sentences in which "close/2" has its second reading."""
    label = re.compile(r"/[12]")
    return [
        Example(label.sub("", line), len(label.sub("", line[: m.start()]).encode()), int(m[1]) - 1)
        for line in path.read_text(encoding="utf-8").splitlines()
        if not line.startswith("#")
        for m in re.finditer(r"\w+/([12])", line)
    ]


def with_features(examples: list[Example]) -> list[tuple[Features, int]]:
    lines = subprocess.check_output(
        [ROOT / "build/tests/text/homograph_features"],
        input="".join(f"{e.offset} {e.sentence}\n" for e in examples),
        encoding="utf-8",
    ).splitlines()
    return [([*map(int, f.split())], e.reading) for f, e in zip(lines, examples, strict=True)]


def learn(examples: list[tuple[Features, int]]) -> dict[int, int]:
    """AdaGrad with an L1 penalty. The weights are whole numbers that fit a byte."""
    examples = [e for e in examples if e[1] < 2]
    counts = Counter(f for features, _ in examples for f in features)
    weights: defaultdict[int, float] = defaultdict(float)
    squares: defaultdict[int, float] = defaultdict(lambda: 0.05)
    shuffler = random.Random(0)
    for _ in range(EPOCHS):
        shuffler.shuffle(examples)
        for features, reading in examples:
            error = reading - 1 / (1 + math.exp(-sum(weights[f] for f in features)))
            for f in features:
                squares[f] += error * error
                rate = RATES[f & 3] / math.sqrt(squares[f])
                moved = weights[f] + rate * error
                weights[f] = math.copysign(max(0, abs(moved) - rate * SHRINK / counts[f]), moved)
    rounded = {f: max(-127, min(127, round(w * STEPS_PER_UNIT))) for f, w in weights.items()}
    return {f: w for f, w in rounded.items() if abs(w) > SMALLEST}


def accuracy(weights: dict[int, int], examples: list[tuple[Features, int]]) -> float:
    right = sum((sum(weights.get(f, 0) for f in fs) > 0) == reading for fs, reading in examples)
    return right / len(examples)


def write_table(weights: dict[int, int]) -> None:
    entries = [f"{{{f:#010x},{w}}}," for f, w in sorted(weights.items())]
    lines = ("".join(entries[i : i + 5]) + "\n" for i in range(0, len(entries), 5))
    TABLE.write_text(HEADING + "".join(lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wikipedia", type=Path)
    parser.add_argument("--tenth", type=int, choices=range(10), default=0)
    arguments = parser.parse_args()

    wikipedia = with_features(read_wikipedia(arguments.wikipedia))
    own = with_features(read_own(OWN_SENTENCES)) * OWN_REPEATS
    held_out = wikipedia[arguments.tenth :: 10]
    rest = [e for i, e in enumerate(wikipedia) if i % 10 != arguments.tenth]
    print(f"{accuracy(learn(rest + own), held_out):.1%} of {len(held_out)} held out")
    weights = learn(wikipedia + own)
    write_table(weights)
    print(f"{len(weights)} weights")


if __name__ == "__main__":
    main()
