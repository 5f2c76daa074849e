#!/usr/bin/env python3
"""Learns crates/sass/src/decode/modifiers.tsv from NVIDIA's disassembler.

modifiers.py [--sm N]... SAMPLE...

Run it after opcodes.py, on the same samples. The rows of other targets than `--sm` are kept.
Needs `tools/get-cuda tools`; docs/reference/machine-code.md gives the method.
"""

import argparse
import random
import re
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import opcodes
from disassembler import Target
from opcodes import ALWAYS, SCHEDULE, blank, flaws, key_of, pick, spread

TABLE = opcodes.TABLE.with_name("modifiers.tsv")
HEADER = "mnemonic\tkind\topcodes\ttargets\tmodifiers"

MEMORY = r"(LD|ST)[GSL]?|U?LDCU?|LDGSTS|STAS"
ATOMIC = r"ATOM[GS]?|REDG?|REDAS|LDGMC|SUATOM|SURED"
CONVERSION = r"U?([FI]2[FI]P?|FRND)"
OPERATION = r"ADD|SAFEADD|MIN|MAX|INC|DEC|AND|OR|XOR|EXCH|CAST?|SPIN|POPC"
# The modifiers that bear on cost: by kind, the mnemonics that have them and their spelling.
KINDS = {
    "operation": {
        ATOMIC: OPERATION,
        "MUFU": r"COS|SIN|EX2|LG2|RCP\w*|RSQ\w*|SQRT|TANH",
        "IMAD": "WIDE|HI",
        r"\w+MMA": "SP|SF|WS|2CTA|AND|XOR",
        "BAR": "SYNC|SYNCALL|ARV|RED|SCAN",
        "SYNCS": "ARRIVE|EXCH|PHASECHK|TRYWAIT",
        "MEMBAR|FENCE|WARPGROUP|DEPBAR": "SC|ALL|VIEW|ASYNC|ARRIVE|WAIT|DEPBAR|LE",
    },
    "cache": {f"{MEMORY}|{ATOMIC}": r"EF|EL|LU|EU|NA|BYPASS|LTC\d+B|E[FNL]L2"},
    "shape": {r"\w+MMA": r"\d+(x\d+x\d+)?", "LDSM|STSM": r"MT?\d+"},
    "type": {rf"\w+MMA|MUFU|{CONVERSION}|{ATOMIC}": r"[BT]?F\d+\w*|[SU]\d+|U?E\d\w*"},
    "width": {MEMORY: r"[SU]\d+|64|128|256", ATOMIC: "64|128", "LDSM|STSM": "2|4"},
    "scope": {
        f"{MEMORY}|{ATOMIC}|MEMBAR": "CONSTANT|STRONG|MMIO|CTA|SM|GPU|VC|SYS",
        "FENCE": "[SGT]",
    },
    # The disassembler prints these as operands.
    "wait": {"DEPBAR|WARPGROUP": r"SB\d|gsb\d|0x\w+", r"\wGMMA": r"gsb\d"},
}
ALL_BITS = [bit for bit in range(32, 105) if bit != 91]
USUAL_BITS = [bit for bit in range(70, 97) if bit != 91]
MAX_FIELD_BITS = 12
ROUNDS = 4
# For each opcode in each round: the words whose bits are flipped, and the settings tried.
MAX_STARTS, MAX_SETTINGS = 2, 512

# A row of the table for one opcode: mnemonic, kind, modifiers, opcode.
Row = tuple[str, str, str, str]


@cache
def spellings(mnemonic: str) -> dict[str, re.Pattern[str]]:
    return {
        kind: re.compile(spelling)
        for kind, families in KINDS.items()
        for family, spelling in families.items()
        if re.fullmatch(family, mnemonic)
    }


def listed(text: str) -> dict[str, str]:
    """The modifiers of each kind in the disassembler's text, joined by dots."""
    name, _, operands = text.partition(" ")
    mnemonic, *suffixes = name.split(".")
    return {
        kind: ".".join(filter(form.fullmatch, operands.split(", ") if kind == "wait" else suffixes))
        for kind, form in spellings(mnemonic).items()
    }


@dataclass
class Opcode:
    mnemonic: str
    # Words with more flaws than its best are not its own.
    flaws: int = sys.maxsize
    seen: dict[int, dict[str, str]] = field(default_factory=dict)
    # For each kind, the bits that were seen to change it.
    bits: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    # And those whose flip was seen to leave it alone.
    idle: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    explored: set[tuple[str, str]] = field(default_factory=set)

    def cases(self, kind: str, bits: list[int]) -> dict[int, dict[str, int]]:
        """For each setting of the bits, a word for each spelling that it was seen with."""
        mask = sum(1 << bit for bit in bits)
        words = {(word & mask, found.get(kind, "")): word for word, found in self.seen.items()}
        cases: dict[int, dict[str, int]] = defaultdict(dict)
        for (_, spelling), word in words.items():
            cases[pick(word, bits)][spelling] = word
        return cases

    def conflicts(self, kind: str, bits: Iterable[int]) -> int:
        mask = sum(1 << bit for bit in bits)
        pairs = {(word & mask, found.get(kind, "")) for word, found in self.seen.items()}
        return len(pairs) - len(dict(pairs))

    def selector(self, kind: str) -> list[int]:
        """The bits that tell the kind's spellings apart, in every word seen."""
        bits = set(self.bits[kind])
        if self.conflicts(kind, bits):
            # Some modifiers are only legal together, so no single flip shows their bits.
            others = [bit for bit in ALL_BITS if bit not in bits]
            bits.update(others)
            idle = self.idle[kind]
            for bit in sorted(others, key=lambda bit: (bit not in idle, bit in USUAL_BITS, -bit)):
                if not self.conflicts(kind, bits - {bit}):
                    bits.remove(bit)
        return sorted(bits)

    def starts(self) -> list[int]:
        """Words with modifiers whose neighbours have not been looked at."""
        starts: list[int] = []
        for word, found in self.seen.items():
            if len(starts) < MAX_STARTS and not self.explored.issuperset(found.items()):
                self.explored.update(found.items())
                starts.append(word)
        return starts

    def describe(self, kind: str) -> str:
        """`73,74=U8,-,64,?` for a spelling by bits. `-` is none, and `?` is unknown."""
        bits = self.selector(kind)
        if len(bits) > MAX_FIELD_BITS:
            return "=?"
        cases = self.cases(kind, bits)
        names = [
            next(iter(cases[n])) or "-" if len(cases[n]) == 1 else "?"
            for n in range(1 << len(bits))
        ]
        return f"{','.join(map(str, bits))}={','.join(names)}"


class Learner:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.random = random.Random(0)
        # Where one flip is illegal, those of the next bits too may not be.
        self.detours: list[int] = []
        self.opcodes = {
            int(key, 16): Opcode(mnemonic)
            for (key, mnemonic, *_), sms in opcodes.load().items()
            if target.sm in sms and spellings(mnemonic)
        }

    def observe(self, words: list[int]) -> None:
        text = self.target.text
        for word in sorted(self.target.legal(words), key=lambda word: flaws(text(word))):
            opcode = self.opcodes[key_of(word)]
            if not opcode.seen:
                opcode.flaws = flaws(text(word))
            if flaws(text(word)) <= opcode.flaws:
                opcode.seen[word] = listed(text(word))

    def for_siblings(self, words: Iterable[int]) -> list[int]:
        """The forms of one operation differ in bits 9-11 and 91, and take the same modifiers."""
        return [
            word & ~blank(0x1FFF) | blank(key)
            for word in words
            for key in range(word & 0x1FF, 1 << 13, 0x200)
            if key in self.opcodes
        ]

    def inherit(self, relative: "Learner") -> list[int]:
        """Takes over what a relative has explored. Returns a word for each setting to try again."""
        words: list[int] = []
        for key in sorted(self.opcodes.keys() & relative.opcodes.keys()):
            ours, theirs = self.opcodes[key], relative.opcodes[key]
            for kind in spellings(theirs.mnemonic):
                ours.bits[kind].update(bits := theirs.selector(kind))
                words += (
                    word for case in theirs.cases(kind, bits).values() for word in case.values()
                )
            ours.explored |= theirs.explored
        return words

    def seed(self, own: set[int], others: set[int], words: list[int]) -> None:
        words += opcodes.some_of_each((word for word in own if key_of(word) in self.opcodes), 64)
        words += self.for_siblings(opcodes.some_of_each(others, 6))
        for key, opcode in self.opcodes.items():
            # The formats of a conversion may only be legal in pairs.
            formats = range(16 if re.fullmatch(CONVERSION, opcode.mnemonic) else 1)
            fillers = [*opcodes.FILLERS, *(spread(0, opcodes.FORMAT_BITS, n) for n in formats)]
            words += [blank(key) | ALWAYS | SCHEDULE | filler for filler in fillers]
            words += self.guesses(key, 24)
        self.observe(words)
        missing = [key for key, opcode in self.opcodes.items() if not opcode.seen]
        self.observe([word for key in missing for word in self.guesses(key, 1000)])

    def guesses(self, key: int, count: int) -> list[int]:
        fillers = [self.random.getrandbits(19) << 72 for _ in range(count)]
        return [blank(key) | ALWAYS | SCHEDULE | filler for filler in fillers]

    def flips(self, bits: list[int]) -> list[tuple[int, int]]:
        return [(word, bit) for op in self.opcodes.values() for word in op.starts() for bit in bits]

    def settings(self) -> list[int]:
        """Settings of each kind's bits that no word has had yet, each on some legal word."""
        words = []
        for opcode in self.opcodes.values():
            seen = list(opcode.seen)
            for kind in spellings(opcode.mnemonic) if seen else []:
                bits = opcode.selector(kind)[:MAX_FIELD_BITS]
                missing = sorted(set(range(1 << len(bits))) - opcode.cases(kind, bits).keys())
                for setting in self.random.sample(missing, min(len(missing), MAX_SETTINGS)):
                    words.append(spread(self.random.choice(seen), bits, setting))
        return words

    def explore(self, bits: list[int]) -> None:
        flips = self.flips(bits)
        examples = {
            (key & 0x1FF, item): word
            for key, opcode in self.opcodes.items()
            for word, found in opcode.seen.items()
            for item in found.items()
        }
        words = [word ^ 1 << bit for word, bit in flips] + self.for_siblings(examples.values())
        self.observe(words + self.settings() + self.detours)
        self.detours = []
        for word, bit in flips:
            opcode, flipped = self.opcodes[key_of(word)], word ^ 1 << bit
            # Even a modifier that does not exist shows whose bit it is.
            if text := self.target.text(flipped):
                before, after = opcode.seen[word], listed(text)
                for kind, spelling in before.items():
                    if after.get(kind) != spelling:
                        opcode.bits[kind].add(bit)
                    elif flipped in opcode.seen:
                        opcode.idle[kind].add(bit)
            if flipped not in opcode.seen:
                masks = (mask << bit & ~blank(0x1FFF) for mask in (0b11, 0b101, 0b111))
                self.detours += [word ^ mask for mask in masks]

    def rows(self) -> list[Row]:
        return [
            (opcode.mnemonic, kind, modifiers, f"{key:04x}")
            for key, opcode in self.opcodes.items()
            for kind in spellings(opcode.mnemonic)
            if (modifiers := opcode.describe(kind)) != "=-"
        ]


def learn(target: Target, words: dict[int, set[int]], relatives: list[Learner]) -> Learner:
    learner = Learner(target)
    inherited = [word for relative in relatives for word in learner.inherit(relative)]
    learner.seed(words.get(target.sm, set()), set().union(*words.values()), inherited)
    learner.explore(ALL_BITS)
    for _ in range(1 if relatives else ROUNDS):
        learner.explore(USUAL_BITS)
    return learner


def store(sm: int, learnt: list[Row]) -> None:
    """Replaces one target's rows. Targets and opcodes that agree share a row."""
    targets: dict[Row, set[int]] = defaultdict(set)
    for line in TABLE.read_text().splitlines()[1:]:
        mnemonic, kind, keys, sms, modifiers = line.split("\t")
        for key in keys.split(","):
            targets[mnemonic, kind, modifiers, key] = set(map(int, sms.split(","))) - {sm}
    for row in learnt:
        targets[row].add(sm)
    rows = defaultdict(list)
    for (mnemonic, kind, modifiers, key), numbers in sorted(targets.items()):
        if numbers:
            rows[mnemonic, kind, ",".join(map(str, sorted(numbers))), modifiers].append(key)
    order = sorted(rows, key=lambda row: (row[0], list(KINDS).index(row[1]), rows[row], row[2]))
    lines = ["\t".join([*row[:2], ",".join(rows[row]), *row[2:]]) for row in order]
    TABLE.write_text("\n".join([HEADER, *lines, ""]))


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--sm", type=int, action="append")
    parser.add_argument("samples", type=Path, nargs="+")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        words = opcodes.harvest(arguments.samples, Path(scratch))
        learners: dict[int, Learner] = {}
        for sm in arguments.sm or opcodes.TARGETS:
            relatives = [learners[n] for n in opcodes.RELATIVES.get(sm, []) if n in learners]
            learners[sm] = learn(Target(sm, Path(scratch)), words, relatives)
            rows = learners[sm].rows()
            store(sm, rows)
            print(f"sm_{sm}: {len(rows)} fields", file=sys.stderr)


if __name__ == "__main__":
    main()
