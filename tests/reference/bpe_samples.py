"""Stores digests of the tokenizers package's ids, and of Python's decoding, for seeded strings.

tests/tokenizer/bpe_samples.c draws the same strings from the tables stored with the digests:

    pieces   [N][16]     code points, padded with -1
    ranges   [N][2]      the first and last of a range of code points
    bytes    [N][1]      those at which the rules of UTF-8 change
    tiny     [1000][2]   a digest for every ten strings: with special tokens allowed, and without
    pythia   [1000][2]   the same from Pythia's tokenizer
    decoded  [1000][1]   a digest for every ten strings of bytes, decoded with replacement
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from fixtures import Array, Generator, column, write_stages
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

DATA = Path(__file__).resolve().parent.parent / "data"
SEED = 5
STRINGS = 10_000
GROUP = 10

PIECES = [
    *" " * 12,
    *"\n\n\n\t\r\v\f\x00\x1c\x7f\x85\xa0\xad\u1680\u180e\u2000\u2003\u200b\u2028\u3000\ufeff",
    *"aaeeosAIS019'.,-#<=>|éÅßαяか日٣²Ⅷ🙂",
    *("  ", "\r\n", " the", "very", "ing", "Hello", "1874", "'s", "'t", "'re", "'ve", "'m"),
    *("'ll", "'d", "'S", "'r", "'l", "<|endoftext|>", "<|padding|>", "<|endoftext", "Ġ"),
    *"\u0301\u0301\u0300\u0308\u030a\u0313\u0323\u0327\u0334\u0338\u0344\u0345\u3099",
    *"\u1100\u1161\u11a8가각\u212b\u0958\u0f73\u1f82\U0001d160",  # Hangul, and what NFC respells
    *("\u09c7\u09be", "\u0dd9\u0dcf\u0dca"),  # starters that compose
    *("\u1df6", "\u07fd", "\U00011935\U00011930"),  # newer than the package's tables for NFC
]
RANGES = [  # Unicode has long since settled these.
    (0, 0x7F),
    (0x80, 0x24F),
    (0x300, 0x36F),
    (0x300, 0x36F),
    (0x370, 0x52F),
    (0x591, 0x6FF),
    (0x900, 0x97F),
    (0xF40, 0xF87),
    (0x1100, 0x11FF),
    (0x1E00, 0x206F),
    (0x3000, 0x30FF),
    (0xAC00, 0xD7A3),
    (0xF900, 0xFB4F),
    (0x1F600, 0x1F64F),
]
BYTES = bytes.fromhex(
    "00 41 7f 80 80 8f 90 9f a0 bf bf c0 c1 c2 df e0 e1 ec ed ee ef f0 f1 f3 f4 f5 ff"
)


def draw_text(random: Generator) -> str:
    text = ""
    for _ in range(random.between(0, 24)):
        if random.between(0, 3):
            piece = PIECES[random.between(0, len(PIECES) - 1)]
        else:
            piece = chr(random.between(*RANGES[random.between(0, len(RANGES) - 1)]))
        text += piece * (1 if random.between(0, 7) else random.between(2, 30))
    return text


def draw_bytes(random: Generator) -> bytes:
    return bytes(BYTES[random.between(0, len(BYTES) - 1)] for _ in range(random.between(0, 16)))


def digest(rows: Iterable[Iterable[int]]) -> int:
    """The top 24 bits, which an f32 holds, of FNV-1a over the numbers; -1 ends each row."""
    value = 0x811C9DC5
    for row in rows:
        for number in (*row, -1):
            value = (value ^ number) * 0x01000193 % 2**32
    return value >> 8


def digests(rows: list[list[int]]) -> Array:
    return column([digest(rows[first : first + GROUP]) for first in range(0, len(rows), GROUP)])


def id_digests(path: str, texts: list[str]) -> Array:
    tokenizer = Tokenizer.from_file(path)
    columns = []
    for as_plain_text in (False, True):
        tokenizer.encode_special_tokens = as_plain_text
        columns.append(digests([tokenizer.encode(text).ids for text in texts]))
    return np.hstack(columns)


def main() -> None:
    random = Generator(SEED)
    texts = [draw_text(random) for _ in range(STRINGS)]
    random = Generator(SEED)
    decoded = [draw_bytes(random).decode(errors="replace") for _ in range(STRINGS)]
    pieces = [[*map(ord, piece)] + [-1] * (16 - len(piece)) for piece in PIECES]
    stages = {
        "pieces": np.array(pieces, np.float32),
        "ranges": np.array(RANGES, np.float32),
        "bytes": column(list(BYTES)),
        "tiny": id_digests(str(DATA / "neox" / "tokenizer.json"), texts),
        "pythia": id_digests(hf_hub_download("EleutherAI/pythia-70m", "tokenizer.json"), texts),
        "decoded": digests([list(text.encode()) for text in decoded]),
    }
    write_stages(DATA / "text" / "bpe.stages", stages)


if __name__ == "__main__":
    main()
