#!/usr/bin/env python3
"""record_code.py CUBIN...: a table of what nvdisasm says of each kernel, for the tests.

`reads` and `writes` add up each instruction's registers, numbered from 1, times its own number.
Calls and returns are left out of them. `peak` is blank for a kernel that calls. `modifiers` counts
the instructions that have any of those listed.
"""

import sys
from collections import Counter
from pathlib import Path

from check_code import ask, kernel_symbols, modifiers_in

print("file\tkernel\treads\twrites\tpeak\tloops\tmodifiers")
for cubin in map(Path, sys.argv[1:]):
    for truth in ask(cubin, dict(kernel_symbols(cubin.read_bytes()))):
        reads = writes = 0
        for offset, marks in truth.marks.items():
            if truth.mnemonics[offset] not in ("CALL", "RET"):
                reads += (offset // 16 + 1) * sum(register + 1 for register in marks.reads)
                writes += (offset // 16 + 1) * sum(register + 1 for register in marks.writes)
        peak = "" if "CALL" in truth.mnemonics.values() else max(truth.live.values())
        loops = " ".join(f"{header}:{depth}" for header, depth in sorted(truth.loops))
        spelled = Counter(
            ".".join([truth.mnemonics[offset], *modifiers])
            for offset, text in truth.texts.items()
            if (modifiers := modifiers_in(text))
        )
        counts = " ".join(f"{name}:{count}" for name, count in sorted(spelled.items()))
        print(cubin.stem, truth.name, reads, writes, peak, loops or "-", counts or "-", sep="\t")
