#!/usr/bin/env python3
"""Compares cubinspect's reading of machine code with NVIDIA's disassembler.

check_code.py CUBINSPECT [--sm N]... [--kernels N] SAMPLE...

A sample is a library or a folder of cubins: take those that tools/opcodes.py has not seen. Prints
a table with a column for each target, and each difference on stderr. Exits 1 if a score falls
short of what docs/accuracy.md promises.
"""

import argparse
import json
import random
import re
import struct
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from disassembler import (
    INSTRUCTION,
    SYMTAB,
    Marks,
    cubins,
    life_ranges,
    nvdisasm,
    section_headers,
    sm_of,
)
from modifiers import listed

TARGETS = [75, 80, 86, 89, 90, 100, 120, 121]
FLOORS = {"Kernels decoded": 0.99, "Mnemonics": 0.999, "Reads and writes": 0.999}
FLOORS |= {"Modifiers": 0.999, "Modifiers, where listed": 0.99, "Guards": 0.999, "Targets": 0.999}
FLOORS |= {"Loops": 0.98, "Call-free peaks within 2": 0.9, "Peaks within the count": 1.0}
KERNELS_PER_CUBIN = 4
# The disassembler marks only a few thousand instructions a second.
MAX_KERNEL_BYTES = 48 << 10

Graph = dict[int, set[int]]


@dataclass
class Truth:
    """One kernel's section as the disassembler sees it. Keys are offsets."""

    cubin: Path
    name: str
    mnemonics: dict[int, str] = field(default_factory=dict)
    texts: dict[int, str] = field(default_factory=dict)
    guards: dict[int, str] = field(default_factory=dict)
    labels: dict[str, int] = field(default_factory=dict)
    marks: dict[int, Marks] = field(default_factory=dict)
    live: dict[int, int] = field(default_factory=dict)
    # Each loop's header and depth.
    loops: set[tuple[int, int]] = field(default_factory=set)


def kernel_symbols(elf: bytes) -> Iterator[tuple[int, str]]:
    headers = [header for _, header in section_headers(elf)]
    _, _, _, _, start, size, link, *_ = next(header for header in headers if header[1] == SYMTAB)
    for index, symbol in enumerate(struct.iter_unpack("<IBBHQQ", elf[start : start + size])):
        name_at, _, other, section, _, length = symbol
        if other & 0x10 and section and length <= MAX_KERNEL_BYTES:
            name_at += headers[link][4]
            yield index, elf[name_at : elf.index(0, name_at)].decode()


def reach(graph: Graph, starts: set[int], avoid: int) -> set[int]:
    seen = starts - {avoid}
    pending = list(seen)
    while pending:
        new = graph[pending.pop()] - seen - {avoid}
        seen |= new
        pending += new
    return seen


def loops_of(dot: str) -> set[tuple[int, int]]:
    """From the graph of one function: an edge closes a loop if its head dominates its tail."""
    nodes = re.findall(r'^"(.*)"\n\[label=".*?(?:\\l|>)([0-9a-f]{4,}):\\ ', dot, re.MULTILINE)
    starts = {node: int(offset, 16) for node, offset in nodes}
    forward: Graph = defaultdict(set)
    for tail, head in re.findall(r'^"(.*)":\S+ -> "(.*)":', dot, re.MULTILINE):
        if tail in starts and head in starts:
            forward[starts[tail]].add(starts[head])
    backward: Graph = defaultdict(set)
    for tail in reach(forward, {0}, -1):
        for head in forward[tail]:
            backward[head].add(tail)
    bodies = {}
    for head in list(backward):
        if tails := backward[head] - reach(forward, {0}, head):
            bodies[head] = reach(backward, tails, head) | {head}
    return {(head, sum(head in body for body in bodies.values())) for head in bodies}


def ask(cubin: Path, symbols: dict[int, str]) -> list[Truth]:
    """Empty if the disassembler refuses the cubin."""
    chosen, sm = ("-fun", ",".join(map(str, symbols)), cubin), sm_of(cubin)
    truths = {name: Truth(cubin, name) for name in symbols.values()}
    truth, labels = None, []
    for line, marks in life_ranges(
        nvdisasm("-c", "-lrm", "narrow", *chosen, sm=sm).stdout.split("\n")
    ):
        if found := re.match(r"\s+\.section\s+\.text\.([^,]+),", line):
            truth = truths.get(found[1])
        elif found := re.match(r"(\S+):", line):
            labels.append(found[1])
        elif truth and marks and (found := INSTRUCTION.match(line)):
            offset = int(found[1], 16)
            truth.mnemonics[offset] = re.split(r"[. ]", found[2])[0]
            truth.texts[offset] = found[2].strip()
            while labels:
                truth.labels[labels.pop()] = offset
            if guard := re.search(r"\*/\s+@(!?\w+)", line):
                truth.guards[offset] = guard[1]
            if count := re.search(r"// \|\s*(\d+)", line):
                truth.marks[offset], truth.live[offset] = marks, int(count[1])
    for cluster in nvdisasm("-bbcfg", "-poff", *chosen, sm=sm).stdout.split('subgraph "cluster_'):
        if truth := truths.get(cluster.partition('"')[0]):
            # The branch to itself that pads a section seems to be reached after a final trap.
            padding = max((at for at, name in truth.mnemonics.items() if name != "NOP"), default=0)
            truth.loops = loops_of(cluster) - {(padding, 1)}
    return [truth for truth in truths.values() if truth.live]


def sample(paths: list[Path], kernels: int) -> list[Truth]:
    shuffler = random.Random(0)
    truths: list[Truth] = []
    per_cubin = max(KERNELS_PER_CUBIN, 2 * kernels // max(len(paths), 1))
    for cubin in shuffler.sample(paths, len(paths)):
        symbols = list(kernel_symbols(cubin.read_bytes()))
        if symbols and len(truths) < kernels:
            truths += ask(cubin, dict(shuffler.sample(symbols, min(per_cubin, len(symbols)))))
    return truths


def build_of(cubinspect: str, truth: Truth) -> dict[str, Any]:
    command = [cubinspect, "show", str(truth.cubin), "-k", truth.name, "--listing", "--no-config"]
    shown = json.loads(subprocess.run([*command, "--format", "json"], capture_output=True).stdout)
    kernel = next(kernel for kernel in shown["kernels"] if kernel["name"] == truth.name)
    return dict(kernel["builds"][0])


def modifiers_in(text: str) -> list[str]:
    return [each for kind in listed(text).values() for each in kind.split(".") if each]


def compare_text(
    truth: Truth, offset: int, ours: dict[str, Any]
) -> Iterator[tuple[str, bool, object]]:
    text = truth.texts[offset]
    theirs = modifiers_in(text)
    same = ours["modifiers"] is not None and sorted(ours["modifiers"]) == sorted(theirs)
    yield "Modifiers", same, (text, ours["modifiers"])
    if theirs:
        yield "Modifiers, where listed", same, (text, ours["modifiers"])
    yield "Guards", ours["guard"] == truth.guards.get(offset), (text, ours["guard"])
    if label := re.match(r"(?:BRA|CALL\.REL).*`\((\S+)\)", text):
        yield "Targets", ours["target"] == truth.labels.get(label[1]), (text, ours["target"])


def compare(truth: Truth, build: dict[str, Any]) -> Iterator[tuple[str, bool, object]]:
    """Yields each score's name, whether we agree, and what to print if not."""
    code = build["code"]
    yield "Kernels decoded", code is not None, build["code_unknown"]
    if code is None:
        return
    ours = {each["offset"]: each for each in code["instructions"]}
    for offset, name in truth.mnemonics.items():
        yield "Mnemonics", ours[offset]["opcode"] == name, (hex(offset), name)
        yield from compare_text(truth, offset, ours[offset])
        # The disassembler gives a call the ABI's registers, whatever the callee does.
        if name not in ("CALL", "RET") and (marks := truth.marks.get(offset)):
            reads, writes = set(ours[offset]["reads"]), set(ours[offset]["writes"])
            same = reads == marks.reads and writes == marks.writes
            yield "Reads and writes", same, (ours[offset], marks)
    loops = {(loop["header"], loop["depth"]) for loop in code["loops"]}
    yield "Loops", loops == truth.loops, loops ^ truth.loops
    peak, theirs = code["peak_live_registers"], max(truth.live.values())
    if "CALL" not in truth.mnemonics.values():
        yield "Call-free peaks within 2", abs(peak - theirs) <= 2, (peak, theirs)
    if not code["register_caps"]:
        yield "Peaks within the count", peak <= build["registers"], peak


def tabulate(results: dict[int, list[tuple[Truth, dict[str, Any]]]]) -> bool:
    """Prints the table, and returns whether every score is good enough."""
    agreed: Counter[tuple[str, int]] = Counter()
    total: Counter[tuple[str, int]] = Counter()
    for sm, pairs in results.items():
        for truth, build in pairs:
            for score, agrees, detail in compare(truth, build):
                agreed[score, sm] += agrees
                total[score, sm] += 1
                if not agrees:
                    print(score, detail, truth.cubin.name, truth.name, file=sys.stderr)
    print("| |", " | ".join(f"sm_{sm}" for sm in results), "|")
    print("|---|" + "--:|" * len(results))
    for score in FLOORS:
        cells = [f"{agreed[score, sm]:,} of {total[score, sm]:,}" for sm in results]
        print(f"| {score} |", " | ".join(cells), "|")
    return all(agreed[key] >= FLOORS[key[0]] * count for key, count in total.items())


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("cubinspect")
    parser.add_argument("samples", type=Path, nargs="+")
    parser.add_argument("--sm", type=int, action="append")
    parser.add_argument("--kernels", type=int, default=40)
    arguments = parser.parse_args()
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        paths = [cubin for path in arguments.samples for cubin in cubins(path, Path(scratch))]
        for sm in arguments.sm or TARGETS:
            truths = sample([path for path in paths if sm_of(path) == sm], arguments.kernels)
            results[sm] = [(truth, build_of(arguments.cubinspect, truth)) for truth in truths]
    sys.exit(not tabulate(results))


if __name__ == "__main__":
    main()
