#!/usr/bin/env python3
"""Learns the opcode table from NVIDIA's disassembler, and holds cubinspect against it.

opcodes.py learn LIBRARY...    adds to crates/cubin/src/opcodes.tsv
opcodes.py verify CUBINSPECT ARCH LIBRARY

Needs `cuobjdump` and `nvdisasm` on PATH. Learn from real libraries, and from a fatbin of
fixtures/src/tensor.cu for sm_80, sm_90a, sm_100a and sm_120a.
"""

import json
import re
import struct
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

TABLE = Path(__file__).resolve().parent.parent / "crates/cubin/src/opcodes.tsv"

# A mnemonic that matches none of these is "other".
CLASSES = {
    "tensor": r"\w*MMA",
    "fp64": r"D(ADD|MUL|FMA|SETP|MNMX)",
    "half": r"V?H(ADD|MUL|FMA|SET|SETP|MNMX)2?\w*",
    "fp32": r"U?F(ADD|MUL|FMA|MNMX|SET|SETP|SEL|CHK|SWZADD)[23]?|MUFU",
    "conversion": r"U?([FI]2[FI]P?|FRND)",
    "integer": r"U?(V?I(ADD|MAD|MUL|MNMX|SETP|ABS|DP|ADDMNMX)3?|LEA|LOP3|SHF|SGXT|BMSK|BREV|FLO"
    r"|POPC)|VABSDIFF4?",
    "global": r"LDG|STG|LDGSTS|ATOMG|REDG?|UTMA(LDG|STG|REDG)|UBLK(CP|RED)",
    "shared": r"LDSM?|STSM?|ATOMS|STAS|REDAS",
    "local": r"LDL|STL",
    "barrier": r"BAR|MEMBAR|SYNCS|ARRIVES|UCGABAR_\w+|UTCBAR",
    "branch": r"BRA|BRXU?|JMP|JMXU?|CALL|RET|EXIT|BPT|BSSY|BSYNC|BREAK|WARPSYNC",
    "move": r"U?(MOV|SEL|PRMT)|SHFL|S2U?R|CS2U?R|R2UR|U?LDCU?|P2R|R2P",
    "nop": r"NOP",
}
INSTRUCTION = re.compile(
    r"^\s+/\*[0-9a-f]{4,}\*/\s+(?:@!?\w+\s+)?([A-Z]\w*).*/\* 0x[0-9a-f]{13}([0-9a-f]{3}) \*/"
)
SECTION = re.compile(r"^\s*\.section\s+\.text\.([^,]+),")
PROGBITS, EXECUTABLE = 1, 4


def class_of(mnemonic: str) -> str:
    return next((name for name, form in CLASSES.items() if re.fullmatch(form, mnemonic)), "other")


def extract(library: str, folder: str) -> dict[int, list[Path]]:
    """The cubins of a library, by SM number."""
    command = ["cuobjdump", "-xelf", "all", str(Path(library).resolve())]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    cubins = defaultdict(list)
    for path in sorted(Path(folder).iterdir()):
        cubins[int(re.findall(r"sm_(\d+)", path.name)[-1])].append(path)
    return cubins


def disassemble(cubin: Path, *options: str) -> Iterator[tuple[str, str, str]]:
    """Yields (function, mnemonic, opcode) for each instruction."""
    command = ["nvdisasm", "--print-code", "--print-instruction-encoding", "-ndf", *options]
    command.append(str(cubin))
    function = ""
    for line in subprocess.run(command, capture_output=True, text=True).stdout.splitlines():
        if found := INSTRUCTION.match(line):
            yield function, found[1], found[2]
        elif found := SECTION.match(line):
            function = found[1]


def opcodes_by_function(cubin: Path) -> Iterator[tuple[int, set[str]]]:
    """Yields each function's symbol index and the opcodes in its code section."""
    data = cubin.read_bytes()
    (table,), (count,) = struct.unpack_from("<Q", data, 40), struct.unpack_from("<H", data, 60)
    for header in struct.iter_unpack("<IIQQQQIIQQ", data[table : table + 64 * count]):
        _, kind, flags, _, offset, size, _, info, _, _ = header
        if kind == PROGBITS and flags & EXECUTABLE:
            words = set(memoryview(data)[offset : offset + size].cast("H")[::8])
            yield info & 0xFFFFFF, {f"{word & 0xFFF:03x}" for word in words}


def learn(libraries: list[str]) -> None:
    """The disassembler is slow, so it sees only the functions that hold a new opcode."""
    seen: dict[tuple[str, str], set[int]] = defaultdict(set)
    header, *rows = TABLE.read_text().splitlines()
    for opcode, mnemonic, _, numbers in map(str.split, rows):
        seen[opcode, mnemonic] = set(map(int, numbers.split(",")))
    tried: dict[int, set[str]] = defaultdict(set)
    for library in libraries:
        with tempfile.TemporaryDirectory() as folder:
            for sm, cubins in extract(library, folder).items():
                for cubin in sorted(cubins, key=lambda path: path.stat().st_size):
                    for symbol, opcodes in opcodes_by_function(cubin) if sm >= 70 else ():
                        if opcodes - tried[sm]:
                            tried[sm] |= opcodes
                            for _, mnemonic, opcode in disassemble(cubin, "-fun", str(symbol)):
                                seen[opcode, mnemonic].add(sm)
    rows = [
        f"{opcode}\t{mnemonic}\t{class_of(mnemonic)}\t{','.join(map(str, sorted(sms)))}"
        for (opcode, mnemonic), sms in sorted(seen.items())
    ]
    TABLE.write_text("\n".join([header, *rows, ""]))


def verify(cubinspect: str, arch: str, library: str) -> None:
    """Compares each kernel's count in each class, over every cubin of one architecture."""
    agreed = total = 0
    with tempfile.TemporaryDirectory() as folder:
        for cubin in extract(library, folder)[int(arch.removeprefix("sm_"))]:
            expected: dict[str, Counter[str]] = defaultdict(Counter)
            for (function, mnemonic, _), count in Counter(disassemble(cubin)).items():
                expected[function][class_of(mnemonic)] += count
            command = [cubinspect, "report", str(cubin), "--no-config", "--format", "json"]
            report = json.loads(subprocess.run(command, capture_output=True).stdout)
            for kernel in report["kernels"]:
                agreed += (expected[kernel["name"]] & Counter(kernel["instruction_mix"])).total()
                total += max(expected[kernel["name"]].total(), kernel["instructions"])
    print(f"{Path(library).name} {arch}: {agreed} of {total} agree ({agreed / total:.4%})")
    sys.exit(agreed < 0.999 * total)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["learn", *libraries] if libraries:
            learn(libraries)
        case ["verify", cubinspect, arch, library]:
            verify(cubinspect, arch, library)
        case _:
            sys.exit(__doc__)
