"""Estimates the speed of the products' inner loops on cores that are not at hand, with llvm-mca.

It reads the kernels as built: x86's by scripts/test, and Arm's by scripts/test-emulated. A share is
the cycles that a loop's product instructions would take alone, over those of the whole loop. The
model has every operand in L1. The status is 1 if a loop misses its target.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("UTTER_BUILD", ROOT / "build"))


class Core(NamedTuple):
    name: str
    model: str
    level: str
    types: str


# LLVM gives "cortex-a76" the model of a Cortex-A57. Neoverse N1 is the A76's design for servers.
ARM_CORES = [
    Core("Cortex-A76", "neoverse-n1", "dotprod", "int8 q16 q8 q4 f32"),
    Core("Neoverse V2", "neoverse-v2", "dotprod", "int8 q8 q4"),
    Core("Neoverse V2", "neoverse-v2", "i8mm", "int8 q16 q8 q4 bf16 f32"),
]
X86_CORES = [
    Core("Golden Cove", "alderlake", "avx2", "short_int8 q16"),
    Core("Golden Cove", "alderlake", "avxvnni", "int8 q8 q4 q16"),
    Core("Ice Lake", "icelake-server", "avx512_vnni", "int8 q16"),
    Core("Zen 4", "znver4", "avx512_vnni", "int8 q16"),
]

# The multiply-adds in a product instruction, for each 128 bits.
PRODUCTS = {"sdot": 16, "smmla": 32, "bfmmla": 16, "fmla": 4}
PRODUCTS |= {"vpdpbusd": 16, "vpdpwssd": 8, "vpmaddubsw": 16, "vpmaddwd": 8}
BYTE_PRODUCTS = {"q8": 2, "q16": 4}  # of which Arm makes one multiply-add

# The other types' loops also shift or scale each block's sums, or add their products apart.
TARGET, TYPES_WITH_TARGET = 0.8, {"int8", "bf16", "f32"}

Loop = list[str]


def tool(name: str, *arguments: object, text: str | None = None) -> str:
    command = [f"llvm-{name}-19", *map(str, arguments)]
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def innermost_loops(objects: Path, function: str) -> list[Loop]:
    """The runs of instructions that end in a branch to their start, and have no other branch."""
    listing = tool("objdump", "--no-show-raw-insn", f"--disassemble-symbols={function}", objects)
    lines = re.findall(r"^ *([0-9a-f]+):\s+(.*?)\s*(?://.*|# .*)?$", listing, re.MULTILINE)
    loops, run = [], {}
    for address, line in lines:
        run[int(address, 16)] = re.sub(r"0x[0-9a-f]+ <.*", "start", line)
        if branch := re.search(r"0x([0-9a-f]+) <", line):
            if (start := int(branch[1], 16)) in run:
                loops.append([text for at, text in run.items() if at >= start])
            run = {}
    return loops


def name_of(instruction: str) -> str:
    return instruction.removeprefix("{vex}").split()[0]


def main_products(loop: Loop) -> Loop:
    """Those of the most frequent kind: the few others apply scales."""
    kinds = ([line for line in loop if name_of(line) == name] for name in PRODUCTS)
    return max(kinds, key=len)


def rank(loop: Loop) -> tuple[int, float]:
    """The tallest tile's loop has the widest instruction, many times, and few accesses to
    memory for each. A loop that prefetches is a lone row's."""
    products = main_products(loop)
    if not products or any(name_of(line).startswith(("prfm", "prefetch")) for line in loop):
        return 0, 0
    accesses = sum(2 if name_of(line) == "ldp" else "(" in line or ", [" in line for line in loop)
    return PRODUCTS[name_of(products[0])], len(products) ** 2 / (accesses + 4)


def summary(loop: Loop, triple: str, model: str) -> dict[str, float]:
    source = "\n".join(["start:", *loop])
    report = json.loads(tool("mca", f"-mtriple={triple}", f"-mcpu={model}", "--json", text=source))
    figures: dict[str, float] = report["CodeRegions"][0]["SummaryView"]
    return figures


def report(core: Core, triple: str, build: Path, show: bool) -> bool:
    folder = build / "src/backends/cpu/CMakeFiles" / f"kernels_{core.level}.dir"
    passed = True
    for kind in core.types.split():
        pieces = BYTE_PRODUCTS.get(kind, 1) if triple == "aarch64" else 1
        loops = innermost_loops(folder / "kernels/vector_level.c.o", f"matmul_{kind}")
        loop = max(loops, key=rank)
        products, whole = main_products(loop), summary(loop, triple, core.model)
        cycles = whole["TotalCycles"] / whole["Iterations"]
        share = summary(products, triple, core.model)["BlockRThroughput"] / cycles
        width = 4 if "zmm" in products[0] else 2 if "ymm" in products[0] else 1
        work = len(products) * PRODUCTS[name_of(products[0])] * width / pieces
        print(
            f"| {core.name} | {core.level} | {kind} | {len(products)} {name_of(products[0])} "
            f"in {len(loop)} | {cycles:.1f} | {share:.0%} | {work / cycles:.0f} |"
        )
        if show:
            print("\n".join(loop))
        passed &= kind not in TYPES_WITH_TARGET or share >= TARGET
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arm64", type=Path, default=ROOT / "build-arm64", help="its build folder")
    parser.add_argument("--show", action="store_true", help="print each loop")
    args = parser.parse_args()
    print("| Core | Level | Type | Instructions | Cycles | Share | Multiply-adds a cycle |")
    print("|---|---|---|---|---|---|---|")
    passed = [report(core, "aarch64", args.arm64, args.show) for core in ARM_CORES]
    passed += [report(core, "x86_64", BUILD, args.show) for core in X86_CORES]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
