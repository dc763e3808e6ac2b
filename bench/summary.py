"""The table and chart of all models in docs/performance.md.

With --record, a benchmark replaces its own rows in results.json and draws both again.
"""

import argparse
import ctypes
import json
import re
from dataclasses import asdict, dataclass
from html import escape
from pathlib import Path

from library import BUILD

RESULTS = Path(__file__).with_name("results.json")
DOCS = Path(__file__).parents[1] / "docs"


@dataclass
class Row:
    job: str
    speed: str
    peer: str
    ratio: float
    share: float | None = None
    first_audio_ms: float | None = None
    megabytes: float | None = None
    level: str = ""  # of the CPU


def stored_rows() -> list[Row]:
    return [Row(**fields) for fields in json.loads(RESULTS.read_text("utf-8"))]


def table(rows: list[Row]) -> str:
    text = "| Job | utter | Peer | Ratio | Of the limit | First audio | Peak memory | CPU level |\n"
    text += "|---" * 8 + "|\n"
    for row in rows:
        share = f"{row.share:.0%}" if row.share else ""
        first = f"{row.first_audio_ms:,.0f} ms" if row.first_audio_ms else ""
        memory = f"{row.megabytes:,.0f} MB" if row.megabytes else ""
        cells = row.job, row.speed, row.peer, f"{row.ratio:.1f}", share, first, memory
        text += f"| {' | '.join(cells)} | {row.level} |\n"
    return text


def chart(rows: list[Row]) -> str:
    left, width, pitch, top = 230, 380, 22, 34
    unit, bottom = width / max(row.ratio for row in rows), top + pitch * len(rows)
    shapes = [
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{left}" y="20" font-weight="bold">Speed, where the peer is 1</text>',
    ]
    for i, row in enumerate(rows):
        y, length = top + i * pitch, row.ratio * unit
        shapes += [
            f'<text x="{left - 8}" y="{y + 13}" text-anchor="end">{escape(row.job)}</text>',
            f'<rect x="{left}" y="{y}" width="{length:.0f}" height="17" fill="#2f6fb0"/>',
            f'<text x="{left + length + 6:.0f}" y="{y + 13}">{row.ratio:.1f}'
            f'<tspan dx="8" fill="#666">{escape(row.peer)}</tspan></text>',
        ]
    shapes.append(f'<path d="M{left + unit:.0f} {top}V{bottom}" stroke="white" stroke-width="2"/>')
    size = f'width="{left + width + 170}" height="{bottom + 8}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    return "\n".join([head, *shapes, "</svg>\n"])


def draw() -> None:
    rows, page = stored_rows(), DOCS / "performance.md"
    old_table = re.compile(r"^\| Job \| utter \| Peer .*\n(\|.*\n)*", re.MULTILINE)
    page.write_text(old_table.sub(lambda _: table(rows), page.read_text("utf-8"), 1), "utf-8")
    (DOCS / "performance.svg").write_text(chart(rows), "utf-8")


def record(args: argparse.Namespace, row: Row) -> None:
    if not args.record:
        return
    library = ctypes.CDLL(str(BUILD / "libutter.so"))
    library.utter_cpu_level.restype = ctypes.c_char_p
    row.level = library.utter_cpu_level().decode()
    rows = {old.job: old for old in stored_rows()} | {row.job: row}
    lines = (
        json.dumps({k: round(v, 2) if isinstance(v, float) else v for k, v in asdict(r).items()})
        for r in rows.values()
    )
    RESULTS.write_text("[\n" + ",\n".join(lines) + "\n]\n", "utf-8")
    draw()


if __name__ == "__main__":
    draw()
