"""Stores what the phonemizer of piper-tts 1.8.0 makes of some sentences, for tests/text.

Usage: python tests/reference/piper_phonemes.py

The words are ones that espeak-ng 1.51 and Piper's own copy pronounce alike.
"""

import unicodedata
from pathlib import Path
from typing import Any, cast

from piper import PiperConfig, PiperVoice

OUTPUT = Path(__file__).parents[1] / "data" / "text" / "piper_phonemes.tsv"

SENTENCES = {
    "en": [
        "The tide was out, and the boats lay on the mud.",
        "Is it late? It is! Go home.",
        "Bring these: a lamp; a rope; a map.",
        "No mark comes last",
        "It cost 3,000 at 6:00, or 2.5 each.",
        "Take a tool, e.g. this one.",
        "Pens, ink, etc., and paper.",
        'He said, "Stop!" and sat down.',
        '"The key? I couldn\'t."',
        "We left (at last!) and slept (well).",
        "Really?! Yes!? Fine.",
        "The boat — a small one — sank.",
        "The boat—a small one—sank.",
        "A well-known sign - red - hung up.",
        "Dr. Heron met Mr. A. Smith.",
        "Visit example.com/a?b=1 today.",
        "One,two;three.",
        "Wait , what ?",
        "I, a",
        "It is 5% of $20 & rising.",
        "Say [[ təmˈɑːtəʊ ]] again.",
        "[[hɛlˈəʊ]] to [[juː]]",
        "An open [[ bracket.",
    ],
    "en-us": ["This is a test, isn't it?", "Keep left: the lane ends."],
    "de": [
        "Guten Tag, wie geht es Ihnen?",
        "Am 8. kam sie an; es ist spät.",
        "Es wurde kurz hell.",
    ],
    "fr": ["Bonjour, mon ami ! Tu viens ?", "Il dit : « oui. »", "Le football, la nuit."],
    "es": ["¿Dónde está la casa? ¡Aquí!", "Hola, ¿cómo estás?"],
    "it": ["Ciao, come stai? Bene."],
    "pl": ["Dzień dobry, jak się masz?"],
    "cs": ["Dobrý den, jak se máte?"],
    "fi": ["Hyvää päivää, mitä kuuluu?"],
    "tr": ["Merhaba, nasılsın?"],
    "el": ["Καλημέρα, τι κάνεις; Καλά."],
    "ar": ["نَعَمْ، هَلْ أَنْتَ هُنَا؟"],
    "hi": ["नमस्ते, आप कैसे हैं?"],
    "ka": ["გამარჯობა, როგორ ხარ?"],
    "cmn": ["世界"],
    "hy": ["Բարեւ՝ ընկեր"],
    "am": ["ሰላም፣ ደህና ነህ፧ አዎ።"],
}


def phonemize(voice: str, text: str) -> str:
    """Piper's sentences, joined by one space."""
    config = PiperConfig.from_dict(
        {
            "num_symbols": 256,
            "num_speakers": 1,
            "audio": {"sample_rate": 22050},
            "espeak": {"voice": voice},
            "phoneme_id_map": {},
        }
    )
    piper = PiperVoice(session=cast(Any, None), config=config, use_tashkeel=False)
    sentences = ("".join(sentence).strip() for sentence in piper.phonemize(text))
    return unicodedata.normalize("NFD", " ".join(filter(None, sentences)))


def main() -> None:
    rows = [
        f"{voice}\t{text}\t{phonemize(voice, text)}\n"
        for voice, texts in SENTENCES.items()
        for text in texts
    ]
    OUTPUT.write_text("".join(rows), encoding="utf-8")


if __name__ == "__main__":
    main()
