"""How the front end's time grows with the text, and the time and memory of a whole book.

    book_speed.py growth
    book_speed.py book [--words N] [OPTION OF `utter say`]...
    book_speed.py m4b [--words N] [OPTION OF `utter say`]...

Times are of the CPU, so other work on the machine hardly changes them. `m4b` also gives the
clock's, for which the machine must be idle. It needs Linux.
"""

import argparse
import contextlib
import itertools
import random
import re
import resource
import statistics
import subprocess
import tempfile
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path

from library import BUILD

UTTER = str(BUILD / "utter")
CHAPTER_WORDS = 4000
PLAIN = (Path(__file__).parent / "sentences.txt").read_text().splitlines()


def sentences() -> Iterator[str]:
    """One in five has numbers and abbreviations, which is more than most books have."""
    draw = random.Random(0)
    while True:
        yield from draw.sample(PLAIN, 4)
        a, b, year = draw.randint(2, 999), draw.randint(10, 28), draw.randint(1700, 2030)
        yield f"On May {b}, {year}, Dr. Reed and I paid ${a}.{b} for {b} kg of well-dried figs."


def take_words(source: Iterator[str], count: int) -> list[str]:
    taken = []
    while count > 0:
        taken.append(next(source))
        count -= len(taken[-1].split())
    return taken


def write_book(path: Path, words: int) -> None:
    source = sentences()
    names = [f"c{i}" for i in range(max(1, words // CHAPTER_WORDS))]
    items = "".join(f'<item id="{n}" href="{n}.html"/>' for n in names)
    spine = "".join(f'<itemref idref="{n}"/>' for n in names)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr(
            "META-INF/container.xml", '<container><rootfile full-path="a.opf"/></container>'
        )
        book.writestr(
            "a.opf", f"<package><manifest>{items}</manifest><spine>{spine}</spine></package>"
        )
        for number, name in enumerate(names, 1):
            text = take_words(source, words // len(names))
            body = "".join(f"<p>{' '.join(text[i : i + 5])}</p>" for i in range(0, len(text), 5))
            book.writestr(f"{name}.html", f"<h1>Chapter {number}</h1>{body}")


def write_prose(path: Path, words: int) -> None:
    path.write_text("\n".join(take_words(sentences(), words)))


def write_line(path: Path, words: int) -> None:
    path.write_text(re.sub(r"[^\w ]", "", " ".join(take_words(sentences(), words))))


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def text_seconds(path: Path) -> float:
    times = [children_seconds()]
    for _ in range(3):
        subprocess.run([UTTER, "text", "-f", path], stdout=subprocess.DEVNULL, check=True)
        times.append(children_seconds())
    return statistics.median(b - a for a, b in itertools.pairwise(times))


def print_growth(folder: Path) -> None:
    for name, write in {
        "a.epub": write_book,
        "prose.txt": write_prose,
        "line.txt": write_line,
    }.items():
        times = []
        for words in (100_000, 1_000_000):
            write(folder / name, words)
            times.append(text_seconds(folder / name))
        print(f"{name}: {times[0]:.2f} s, and {times[1]:.2f} s for ten times the text", flush=True)


def peak_megabytes(pid: int | str) -> float:
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return round(int(peak[1]) * 1024 / 1e6, 1) if peak else 0


def ffmpeg_megabytes(parent: int) -> float:
    for status in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            text = status.read_text()
            if text.startswith("Name:\tffmpeg\n") and f"PPid:\t{parent}\n" in text:
                return peak_megabytes(status.parent.name)
    return 0


def say(arguments: list[str | Path], chapters: Path | None = None) -> tuple[float, float]:
    """Gives the seconds of the clock and of the CPU. Prints memory by the files in `chapters`."""
    started, used = time.monotonic(), children_seconds()
    peaks: dict[int, float] = {}
    encoder, done = 0.0, 0
    with subprocess.Popen([UTTER, "say", *arguments], stdout=subprocess.DEVNULL) as process:
        while process.returncode is None:
            if chapters:
                done = max(done, len(list(chapters.glob("[0-9a-f]*"))))
                peaks[done] = max(peaks.get(done, 0), peak_megabytes(process.pid))
                encoder = max(encoder, ffmpeg_megabytes(process.pid))
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.5)
    if process.returncode:
        raise SystemExit(process.returncode)
    if chapters:
        print("peak MB by chapters done:", peaks, f"and {encoder} in FFmpeg" if encoder else "")
    return time.monotonic() - started, children_seconds() - used


def print_book(folder: Path, words: int, options: list[str]) -> None:
    book, out = folder / "a.epub", folder / "out"
    write_book(book, words)
    front_end = 2 * text_seconds(book)  # A chapter is read once to plan, and once to speak.
    _, seconds = say(["-f", book, "-o", out, "--json", *options], out)
    print(f"{seconds:.0f} s, of which the front end has {front_end:.2f}: {front_end / seconds:.2%}")


def print_m4b(folder: Path, words: int, options: list[str]) -> None:
    """Against the speech alone: the same samples, with no levelling, encoding or disk."""
    book = folder / "a.epub"
    write_book(book, words)
    common: list[str | Path] = ["-f", book, "--seed", "0", "--json", *options]
    speech = say([*common, "--format", "pcm"])
    m4b = say([*common, "-o", folder / "a.m4b"], folder / "a.m4b.parts")
    for name, alone, whole in zip(("clock", "CPU"), speech, m4b, strict=True):
        print(f"{name}: {whole:.1f} s, and {alone:.1f} s for the speech: {whole / alone:.2f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["growth", "book", "m4b"])
    parser.add_argument("--words", type=int, default=100_000)
    arguments, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.measure == "growth":
            print_growth(Path(folder))
        else:
            measure = print_book if arguments.measure == "book" else print_m4b
            measure(Path(folder), arguments.words, options)


if __name__ == "__main__":
    main()
