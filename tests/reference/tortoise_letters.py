"""Writes what Tortoise's cleaners make of each Latin letter and common sign, between two letters.

It needs tortoise-requirements.txt.
"""

import unicodedata
from pathlib import Path

from tortoise.utils.tokenizer import english_cleaners

PATH = Path(__file__).resolve().parents[1] / "data" / "tortoise" / "letters.tsv"

LATIN = [(0xA0, 0x24F), (0x1E00, 0x1EFF), (0xFB00, 0xFB06)]
PUNCTUATION = [(0x2000, 0x2027), (0x202F, 0x204A)]
NUMBERS = [(0x2070, 0x2089), (0x2150, 0x217F)]
SIGNS = "əɛɔɓɗɣʒʻʼʾʿˆ˜₣₤₦₩₪₫€₱₴₹₺₽₿℃℅℉ℓ№℗℠™Ω←↑→↓↔−∕∗∞∼≈≠≤≥√✓\ufeff"


def main() -> None:
    blocks = LATIN + PUNCTUATION + NUMBERS
    characters = [chr(c) for first, last in blocks for c in range(first, last + 1)] + list(SIGNS)
    cleaned = {c: english_cleaners(f"a{c}z") for c in characters if unicodedata.category(c) != "Cn"}
    # utter reads the pound sign as a word, and keeps the few letters that the maker loses.
    lines = [
        f"{ord(c):X}\t{form}\n"
        for c, form in cleaned.items()
        if c != "£" and not (c.isalpha() and form == "az")
    ]
    PATH.write_text("".join(lines), "utf-8")


if __name__ == "__main__":
    main()
