#!/usr/bin/env python3
"""Scores the gate and the work model against what fixtures/recipes/edits/time_edits.py measured.

Usage: score_edits.py BINARY FOLDER...

The gate is told the block size, as a configuration would, and nothing else of the launch.
"""

import csv
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

SLOWER, SAME = 1.25, 1.05
COUNTERS = {
    "instructions": "instructions",
    "shared_wavefronts": "shared_wavefronts",
    "sectors": "l1_sectors",
}


def rows(table: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(table.read_text().splitlines(), delimiter="\t"))


def build(table: Path, row: dict[str, str], edit: str) -> Path:
    return table.parent / f"{row['kernel']}.{edit}{'.cubin' if 'block' in row else ''}"


def run(binary: str, *words: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([binary, *words, "--no-config"], capture_output=True, text=True)


def score_verdicts(binary: str, table: Path, tally: Counter[str]) -> None:
    for row in rows(table):
        ratio = float(row["ratio"])
        if row["edit"] == "base" or SAME < ratio < SLOWER:
            continue
        old, new = (build(table, row, edit) for edit in ("base", row["edit"]))
        block = ["--block-size", row["block"]] if "block" in row else []
        code = run(binary, "check", new, "--baseline", old, *block).returncode
        is_slower = ratio >= SLOWER
        is_wrong = code != is_slower
        kind = "slower" if is_slower else "same"
        tally.update({kind: 1, f"{kind} wrong": is_wrong})
        if is_wrong:
            print(f"  {new.name}: {ratio} times the time, exit {code}")


def score_counts(binary: str, table: Path, tally: Counter[str]) -> None:
    for row, counted in zip(rows(table), rows(table.with_name("counted.tsv")), strict=True):
        launch = [f"--block-size={row['block']}", f"--grid={row['grid']}"]
        launch += [f"--argument=3={row['n']}", f"--argument=4={row['m']}"]
        shown = run(binary, "show", build(table, row, row["edit"]), "--format=json", *launch)
        work = json.loads(shown.stdout)["kernels"][0]["builds"][0]["work"]
        for key, counter in COUNTERS.items():
            # A small count is mostly the requests of a launch itself, which no instruction makes.
            if 10 * int(counted[counter]) >= int(counted["instructions"]):
                is_near = work is not None and abs(work[key] / int(counted[counter]) - 1) <= 0.05
                tally.update({key: 1, f"{key} near": is_near})


def main() -> None:
    for folder in map(Path, sys.argv[2:]):
        tally: Counter[str] = Counter()
        for table in sorted(folder.glob("*/timed.tsv")):
            score_verdicts(sys.argv[1], table, tally)
        score_counts(sys.argv[1], folder / "cuda/timed.tsv", tally)
        caught = tally["slower"] - tally["slower wrong"]
        print(f"{folder}: caught {caught} of {tally['slower']} slowdowns")
        print(f"  {tally['same wrong']} false alarms in {tally['same']}")
        for key in COUNTERS:
            print(f"  {key} within 5%: {tally[f'{key} near']} of {tally[key]}")


if __name__ == "__main__":
    main()
