"""Draws sentences that could be misread from text files, and prints how utter reads them.

    reading_sample.py FILE... [--count N] [--seed N]

Judging them is left to the reader. Paragraphs are parted by blank lines.
"""

import argparse
import random
import re
import subprocess
from pathlib import Path

from library import BUILD

BETWEEN_SENTENCES = re.compile(r"(?<=[a-z]{4}[.?!]) (?=[A-Z])")
# A digit or a sign, other than the number or the bullet of a list's item.
RISK = re.compile(r"(?!^\d+[.)] |(?<=^\d)\d[.)] |^\* )(?:[^\w\s,;:!?'\"()‘’“”.—–-]|[\d_])")
LONGEST = 200


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    for path in arguments.files:
        paragraphs = (" ".join(p.split()) for p in path.read_text().split("\n\n"))
        sentences = [s for p in paragraphs for s in BETWEEN_SENTENCES.split(p) if s]
        risky = sorted({s for s in sentences if RISK.search(s) and len(s) <= LONGEST})
        share = sum(bool(RISK.search(s)) for s in sentences) / len(sentences)
        print(f"# {path.name}: {share:.0%} of {len(sentences)} sentences could be misread")
        for sentence in random.Random(arguments.seed).sample(
            risky, min(arguments.count, len(risky))
        ):
            spoken = subprocess.check_output([BUILD / "utter", "text"], input=sentence, text=True)
            print(f"{sentence}\n    {' | '.join(spoken.splitlines())}")


if __name__ == "__main__":
    main()
