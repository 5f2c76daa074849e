#!/usr/bin/env python3
"""Learns crates/sass/src/decode/opcodes.tsv from NVIDIA's disassembler.

opcodes.py [--sm N]... SAMPLE...

Every opcode is tried on every target. The samples, which are libraries or folders of cubins, add
the words that only decode with certain modifiers. The rows of other targets than `--sm` are kept.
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

from disassembler import Marks, Target, code_sections, cubins, sm_of

TABLE = Path(__file__).resolve().parent.parent / "crates/sass/src/decode/opcodes.tsv"
HEADER = "opcode\tmnemonic\tclass\ttargets\tpredicates\toperands"
TARGETS = [70, 72, 75, 80, 86, 87, 88, 89, 90, 100, 101, 103, 110, 120, 121, 107]
# A target takes over the rows of an earlier one, for each opcode whose words read the same on both.
RELATIVES = {72: [70], 86: [80], 87: [80], 88: [86], 89: [86], 101: [100], 103: [100], 110: [100]}
RELATIVES |= {107: [120, 103], 121: [120]}
# The disassembler marks no registers of these, so they have no widths but their relatives'.
UNMARKED = {107}

# A mnemonic that matches none of these is "other".
CLASSES = {
    "tensor": r"\w*MMA",
    "fp64": r"D(ADD|MUL|FMA|SETP|MNMX)",
    "half": r"U?V?H(ADD|MUL|FMA|SET|SETP|MNMX)2?\w*",
    "fp32": r"U?F(H?ADD|MUL|H?FMA|MNMX|SET|SETP|SEL|CHK|SWZADD)[23]?|MUFU",
    "conversion": r"U?([FI]2[FI]P?|FRND)",
    "integer": r"U?(V?I(ADD|MAD|MUL|MNMX|SETP|ABS|DP|ADDMNMX)3?|LEA|LOP3|SHF|SGXT|BMSK|BREV|FLO"
    r"|POPC)|VABSDIFF4?|C?REDUX",
    "global": r"LDG|STG|LDGSTS|ATOMG|REDG?|UTMA(LDG|STG|REDG)|UBLK(CP|RED)",
    "shared": r"LDSM?|STSM?|ATOMS|STAS|REDAS",
    "local": r"LDL|STL",
    "barrier": r"BAR|MEMBAR|SYNCS|ARRIVES|UCGABAR_\w+|UTCBAR",
    "branch": r"BRA|BRXU?|JMP|JMXU?|CALL|RET|EXIT|BPT|BSSY|BSYNC|BREAK|WARPSYNC",
    "move": r"U?(MOV|SEL|PRMT)|SHFL|S2U?R|CS2U?R|R2UR|U?LDCU?|P2R|R2P",
    "nop": r"NOP",
}
# These steer nvdisasm's own analysis, so they cannot be planted. All but WARPSYNC take pairs.
CONTROL = re.compile(r"BRA|BRXU?|JMP|JMXU?|CALL|RET|EXIT|BPT|BSSY|U?LEPC|WARPSYNC|KILL|RTT")
# Only shaders have these.
GRAPHICS = re.compile(r"AL2P|ALD|AST|FOOTPRINT|IPA|ISBE\w+|LDTRAM|OUT|PIXLD|TMML|TTU\w+|CSMTEST")
# The mask of channels sets how many registers these move, though no single bit of it may.
CHANNELS = re.compile(r"TEX|TLD4?|TXD|TXQ|SULD|SUST")
# These take up to 128 registers. The listing is slow when it is wide, so they get their own.
WIDE = re.compile(r"\w+GMMA|LDTM|STTM")
# These have a format for the result and one for the source, which may only be legal in pairs.
CONVERSION = re.compile(r"F2F|F2I|I2F|FRND")

# The register that each field is set to, far enough apart to tell their runs.
FIELDS = {24: 8, 40: 16, 52: 24, 32: 32, 16: 40, 64: 48}
PREDICATE_FIELDS = {81: 1, 84: 2}
MODIFIER_BITS = [*range(53, 64), *range(70, 91), *range(92, 105)]
MASK_BITS = range(72, 76)
FORMAT_BITS = [75, 76, 84, 85]
ALWAYS, SCHEDULE = 7 << 12, 0x7E1 << 105
# Modifiers to try on every opcode: predicates that are always true, and a 32-bit access.
FILLERS = [7 << 81 | 7 << 84 | 7 << 87, 4 << 73 | 1 << 84, 1 << 72 | 4 << 73 | 7 << 81 | 1 << 84]
FORMATS = [2 << 75 | 2 << 84, 1 << 75 | 2 << 84]
MAX_SAMPLE_BYTES = 48 << 20
MAX_WIDTH_BITS = 10

# The width of each operand, by its name: `r24` reads the field at bit 24.
Widths = dict[str, int]
# A line of the table without its targets.
Row = tuple[str, ...]


def key_of(word: int) -> int:
    """The opcode, and above it the bit that makes an operand uniform."""
    return word & 0xFFF | (word >> 91 & 1) << 12


def blank(key: int) -> int:
    return key & 0xFFF | key >> 12 << 91


def put(word: int, at: int, size: int, value: int) -> int:
    return word & ~((1 << size) - 1 << at) | value << at


def pick(word: int, bits: list[int]) -> int:
    return sum((word >> bit & 1) << place for place, bit in enumerate(bits))


def spread(word: int, bits: list[int], value: int) -> int:
    for place, bit in enumerate(bits):
        word = put(word, bit, 1, value >> place & 1)
    return word


def mnemonic(text: str) -> str:
    return re.split(r"[. ]", text)[0]


@cache
def skeleton(text: str) -> str:
    """The text without its operands' numbers and signs."""
    name, _, operands = text.partition(" ")
    number = r"\b(U?[RP])(\d+|Z|T)\b|\b0x\w+|(?<![\w.])\d[\d.]*(e[-+]\d+)?\b|INF|[QS]NAN"
    return name + re.sub(r"[-+!~| ]", "", re.sub(number, lambda m: m[1] or "", operands))


def reads_alike(one: Target, other: Target, word: int) -> bool:
    """A branch's target depends on where the word was put."""
    return len({re.sub(r"-?0x\w+$", "", target.text(word)) for target in (one, other)}) == 1


def flaws(text: str) -> int:
    """The disassembler prints some modifiers that do not exist."""
    return text.count("INVALID") + text.count("???")


def shows(text: str, register: int) -> bool:
    return re.search(rf"\bR{register}\b", text) is not None


def widths_of(marks: Marks) -> Widths:
    widths = {}
    for role, registers in (("w", marks.writes), ("r", marks.reads)):
        for at, first in FIELDS.items():
            if first in registers and first - 1 not in registers:
                width = next(n for n in range(256) if first + n not in registers)
                widths[f"{role}{at}"] = width
    return widths


def harvest(samples: list[Path], scratch: Path) -> dict[int, set[int]]:
    """For each target, a word for each way in which the samples set an opcode's modifiers."""
    found: dict[int, dict[tuple[int, int], int]] = defaultdict(dict)
    for sample in samples:
        read: dict[int, int] = defaultdict(int)
        paths = cubins(sample, scratch)
        random.Random(0).shuffle(paths)
        for path in paths:
            sm = sm_of(path)
            if sm < 70 or read[sm] > MAX_SAMPLE_BYTES:
                continue
            # A section's start is enough of it to leave room for the next.
            code = b"".join(part[: 64 << 10] for part in code_sections(path.read_bytes()))
            read[sm] += len(code)
            opcodes = memoryview(code).cast("H")[::8]
            modifiers = memoryview(code + bytes(9))[9:].cast("I")[::4]
            for (opcode, bits), at in dict(zip(zip(opcodes, modifiers), range(len(code)))).items():
                word = int.from_bytes(code[at * 16 : at * 16 + 16], "little")
                found[sm][opcode & 0xFFF, bits] = word & (1 << 105) - 1 | ALWAYS | SCHEDULE
    return {sm: set(words.values()) for sm, words in found.items()}


def some_of_each(words: Iterable[int], count: int) -> list[int]:
    by_key = defaultdict(list)
    for word in sorted(words):
        by_key[key_of(word)].append(word)
    sample = random.Random(0).sample
    return [word for same in by_key.values() for word in sample(same, min(count, len(same)))]


@dataclass
class Opcode:
    mnemonic: str
    seeds: list[int]
    # Words with more flaws than its best are not its own.
    flaws: int
    # For each operand, the bits that were seen to change its width.
    bits: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    seen: dict[int, Widths] = field(default_factory=dict)
    predicates: str = "-"

    def widths(self, operand: str) -> list[tuple[int, int]]:
        """Each word with the operand's width. A field that holds another register tells nothing."""
        at = int(operand[1:])
        words = [word for word in self.seen if word >> at & 0xFF == FIELDS[at] or at == 52]
        return [(word, self.seen[word].get(operand, 0)) for word in words]

    def cases(self, operand: str, bits: list[int]) -> dict[int, set[int]]:
        cases = defaultdict(set)
        for word, width in self.widths(operand):
            cases[pick(word, bits)].add(width)
        return cases

    def operands(self) -> list[str]:
        names = {name for widths in self.seen.values() for name in widths}
        return sorted(names, key=lambda name: (name[0] == "r", name))

    def explain_conflicts(self, operand: str) -> None:
        """Where words agree in the known bits and not in width, the closest pair names more."""
        known, mask = self.bits[operand], sum(1 << bit for bit in MODIFIER_BITS)
        while True:
            groups: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
            bits = sorted(known)
            for word, width in self.widths(operand):
                groups[pick(word, bits)][width].append(word)
            differences = [
                (one ^ other) & mask
                for first, *rest in (list(group.values()) for group in groups.values())
                for words in rest
                for one in first[:64]
                for other in words[:64]
            ]
            closest = min(filter(None, differences), key=int.bit_count, default=0)
            more = {bit for bit in MODIFIER_BITS if closest >> bit & 1}
            if not more or len(known | more) > MAX_WIDTH_BITS:
                return
            known |= more

    def describe(self, operand: str) -> str:
        """`r24=1`, or `r24:73,74=1,2,4,?` for a width by bits. `?` is unknown."""
        self.explain_conflicts(operand)
        bits = sorted(self.bits[operand])
        for bit in reversed(bits.copy()):
            fewer = [other for other in bits if other != bit]
            if all(len(widths) == 1 for widths in self.cases(operand, fewer).values()):
                bits = fewer
        cases = self.cases(operand, bits)
        widths = [str(*cases[n]) if len(cases[n]) == 1 else "?" for n in range(1 << len(bits))]
        selector = ":" + ",".join(map(str, bits)) if bits else ""
        return f"{operand}{selector}={','.join(widths)}"


class Learner:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.opcodes: dict[int, Opcode] = {}

    def discover(self, own: set[int], others: set[int], expected: set[int]) -> None:
        """Finds the opcodes that exist, each with a few words that differ in their modifiers."""
        target = self.target
        blanks = [blank(key) | ALWAYS | SCHEDULE for key in range(1 << 13)]
        # A uniform conversion has no default format.
        blanks += [word | formats for word in blanks[1 << 12 :] for formats in FORMATS]
        words = target.legal(some_of_each(own, 24) + some_of_each(others, 3) + blanks)
        # The forms of one operation differ in bits 9-11 and 91, and take the same modifiers.
        known = {key_of(word) for word in words}
        siblings = [
            word & ~blank(0x1FFF) | blank(key)
            for word in some_of_each(words, 1) + some_of_each(own, 2)
            for key in range(word & 0x1FF, 1 << 13, 0x200)
            if key not in known
        ]
        words += target.legal(siblings)
        # An opcode that another target has deserves more tries.
        missing, pool = expected - {key_of(word) for word in words}, some_of_each(own | others, 12)
        words += target.legal(
            word & ~blank(0x1FFF) | blank(key)
            for word in pool
            for key in range(word & 0x1FF, 1 << 13, 0x200)
            if key in missing
        )
        keys = {key_of(word) for word in words}
        fillers = [filler | ALWAYS | SCHEDULE for filler in FILLERS]
        words += target.legal(blank(key) | filler for filler in fillers for key in sorted(keys))
        by_key: dict[int, dict[str, int]] = defaultdict(dict)
        for word in sorted(words, key=lambda word: flaws(target.text(word))):
            by_key[key_of(word)].setdefault(skeleton(target.text(word)), word)
        for key, by_text in by_key.items():
            first = next(iter(by_text))
            seeds = [word for text, word in by_text.items() if flaws(text) == flaws(first)]
            name = mnemonic(target.text(seeds[0]))
            if not GRAPHICS.fullmatch(name) and not (flaws(first) and CHANNELS.fullmatch(name)):
                self.opcodes[key] = Opcode(name, seeds[:24] + seeds[24:][-4:], flaws(first))

    def adopt(self, relative: Target, rows: list[Row]) -> list[Row]:
        """Returns the relative's rows that hold here too. Their opcodes need no learning."""
        relative.legal(seed for opcode in self.opcodes.values() for seed in opcode.seeds)
        adopted = []
        for row in rows:
            opcode = self.opcodes.get(key := int(row[0], 16))
            if opcode and all(reads_alike(relative, self.target, seed) for seed in opcode.seeds):
                adopted.append(row)
                del self.opcodes[key]
        return adopted

    def set_registers(self) -> None:
        """Gives each field of each seed its register, unless it turns out to hold modifiers."""
        target = self.target
        seeds = [seed for opcode in self.opcodes.values() for seed in opcode.seeds]
        target.legal(put(seed, at, 8, FIELDS[at]) for seed in seeds for at in FIELDS)
        planted = {}
        for seed in seeds:
            planted[seed] = seed
            for at, register in FIELDS.items():
                text = target.text(put(seed, at, 8, register))
                # Other modifiers may bring the field into use. Few opcodes have the one at 52.
                is_idle = at != 52 and skeleton(text) == skeleton(target.text(seed))
                if shows(text, register) or is_idle:
                    planted[seed] = put(planted[seed], at, 8, register)
        legal = set(target.legal(planted.values()))
        for opcode in self.opcodes.values():
            opcode.seeds = [planted[seed] for seed in opcode.seeds if planted[seed] in legal]
            # Those that name most registers say most.
            opcode.seeds.sort(key=lambda seed: -len(re.findall(r"\bR\d", target.text(seed))))

    def is_sound(self, word: int) -> bool:
        text = self.target.text(word)
        return bool(text) and flaws(text) <= self.opcodes[key_of(word)].flaws

    def observe(self, words: list[int]) -> None:
        target = self.target
        words = [w for w in words if self.is_sound(w) and w not in self.opcodes[key_of(w)].seen]
        with_registers = [word for word in words if re.search(r"\bR\d", target.text(word))]
        target.mark(w for w in with_registers if WIDE.fullmatch(mnemonic(target.text(w))))
        target.mark(with_registers)
        for word in words:
            marks = target.marks(word)
            self.opcodes[key_of(word)].seen[word] = widths_of(marks) if marks else {}

    def plantable(self) -> list[Opcode]:
        return [op for op in self.opcodes.values() if not CONTROL.fullmatch(op.mnemonic)]

    def flip_bits(self) -> None:
        """Flips each modifier bit, and again from every word that gave new widths."""
        target = self.target
        self.observe([seed for opcode in self.plantable() for seed in opcode.seeds])
        explored: set[tuple[int, str]] = set()
        for _ in range(3):
            starts = []
            for opcode in self.plantable():
                new: list[int] = []
                for word, widths in opcode.seen.items():
                    state = key_of(word), str(widths)
                    if widths and state not in explored and len(new) < 4:
                        explored.add(state)
                        new.append(word)
                starts += new
            target.legal(word ^ 1 << bit for word in starts for bit in MODIFIER_BITS)
            flips = [(w, bit) for w in starts for bit in MODIFIER_BITS if self.may_matter(w, bit)]
            self.observe([word ^ 1 << bit for word, bit in flips])
            for word, bit in flips:
                opcode = self.opcodes[key_of(word)]
                before, after = opcode.seen[word], opcode.seen[word ^ 1 << bit]
                for operand, _ in before.items() ^ after.items():
                    if len(opcode.bits[operand]) < MAX_WIDTH_BITS:
                        opcode.bits[operand].add(bit)

    def may_matter(self, word: int, bit: int) -> bool:
        before, after = self.target.text(word), self.target.text(word ^ 1 << bit)
        is_in_register = any(at <= bit < at + 8 and shows(before, FIELDS[at]) for at in (52, 64))
        if is_in_register or not self.is_sound(word ^ 1 << bit):
            return False
        return skeleton(before) != skeleton(after) or bit in MASK_BITS and before != after

    def try_formats(self) -> None:
        """Gives each conversion every pair of formats."""
        conversions = [op for op in self.opcodes.values() if CONVERSION.fullmatch(op.mnemonic)]
        seeds = [seed for opcode in conversions for seed in opcode.seeds[:4]]
        pairs = range(1 << len(FORMAT_BITS))
        words = [spread(seed, FORMAT_BITS, pair) for seed in seeds for pair in pairs]
        self.observe(self.target.legal(words))
        for opcode in conversions:
            for operand in opcode.operands():
                opcode.bits[operand].update(FORMAT_BITS)

    def mix_modifiers(self) -> None:
        """Some modifiers only exist together, so no single flip leads to them."""
        choose, sample = random.Random(0).choice, random.Random(1).sample
        words = []
        for opcode in self.plantable():
            if any(opcode.bits.values()) and not WIDE.fullmatch(opcode.mnemonic):
                seen = list(opcode.seen)
                for flips in [2, 3] * 24:
                    words.append(
                        choose(seen) ^ sum(1 << bit for bit in sample(range(72, 91), flips))
                    )
        self.observe(self.target.legal(words))

    def try_combinations(self) -> None:
        """Sets the bits that matter in every way, on other words where one refuses."""
        choose = random.Random(0).choice
        for attempt in range(4):
            wanted = []
            for opcode in self.plantable():
                for operand in opcode.operands():
                    is_data = operand[0] == "w" or (opcode.mnemonic, operand) == ("SUST", "r32")
                    if is_data and CHANNELS.fullmatch(opcode.mnemonic):
                        opcode.bits[operand].update(MASK_BITS)
                    opcode.explain_conflicts(operand)
                    bits = sorted(opcode.bits[operand])
                    missing = set(range(1 << len(bits))) - opcode.cases(operand, bits).keys()
                    seen, tries = list(opcode.seen), 1 + attempt * (8 if len(missing) < 16 else 0)
                    wanted += [spread(choose(seen), bits, n) for n in sorted(missing) * tries]
            self.observe(self.target.legal(wanted))

    def find_predicates(self) -> None:
        probes = {}
        for opcode in self.plantable():
            for seed in opcode.seeds[:1]:
                probes[seed] = opcode
                probes[put(seed, 81, 3, 1)] = probes[put(put(seed, 81, 3, 1), 84, 3, 2)] = opcode
        legal = self.target.legal(probes)
        legal = [word for word in legal if re.search(r"\bP[12R]\b", self.target.text(word))]
        self.target.mark(legal)
        for word in legal:
            marks = self.target.marks(word)
            written = marks.predicates if marks else frozenset()
            fields = [at for at, n in PREDICATE_FIELDS.items() if n in written]
            if probes[word].mnemonic == "R2P":
                probes[word].predicates = "all"
            elif fields and all(word >> at & 7 == PREDICATE_FIELDS[at] for at in fields):
                probes[word].predicates = max(probes[word].predicates, ",".join(map(str, fields)))

    def row(self, key: int) -> Row:
        opcode = self.opcodes[key]
        if CONTROL.fullmatch(opcode.mnemonic):
            width = 1 if opcode.mnemonic == "WARPSYNC" else 2
            texts = " ".join(map(self.target.text, opcode.seeds))
            shown = [at for at in (16, 24, 32) if shows(texts, FIELDS[at])]
            operands = [f"{'w' if at == 16 else 'r'}{at}={width}" for at in shown]
        elif self.target.sm in UNMARKED:
            has_registers = re.search(r"\bR[\dZ]", " ".join(map(self.target.text, opcode.seeds)))
            operands = ["w16=?", "r24=?", "r32=?"] if has_registers else []
        else:
            operands = [opcode.describe(operand) for operand in opcode.operands()]
        classes = (name for name, form in CLASSES.items() if re.fullmatch(form, opcode.mnemonic))
        class_name = next(classes, "other")
        return f"{key:04x}", opcode.mnemonic, class_name, opcode.predicates, " ".join(operands)


def learn(sm: int, words: dict[int, set[int]], scratch: Path) -> list[Row]:
    learner = Learner(Target(sm, scratch))
    table = load()
    expected = {int(row[0], 16) for row in table}
    learner.discover(words.get(sm, set()), set().union(*words.values()), expected)
    adopted = []
    for relative in RELATIVES.get(sm, []):
        rows = [row for row, sms in table.items() if relative in sms]
        adopted += learner.adopt(Target(relative, scratch), rows)
    learner.set_registers()
    if sm not in UNMARKED:
        learner.flip_bits()
        learner.try_formats()
        learner.mix_modifiers()
        learner.try_combinations()
        learner.find_predicates()
    return adopted + [learner.row(key) for key, each in learner.opcodes.items() if each.seeds]


def load() -> dict[Row, set[int]]:
    """Each row with its targets."""
    targets: dict[Row, set[int]] = defaultdict(set)
    for line in TABLE.read_text().splitlines()[1:]:
        cells = line.split("\t")
        targets[(*cells[:3], *cells[4:])] = set(map(int, cells[3].split(",")))
    return targets


def store(sm: int, learnt: list[Row]) -> None:
    """Replaces one target's rows. Targets that agree share a row."""
    targets = load()
    for sms in targets.values():
        sms.discard(sm)
    for *cells, operands in learnt:
        targets[(*cells, operands or "-")].add(sm)
    lines = [
        "\t".join([*row[:3], ",".join(map(str, sorted(sms))), *row[3:]])
        for row, sms in sorted(targets.items())
        if sms
    ]
    TABLE.write_text("\n".join([HEADER, *lines, ""]))


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--sm", type=int, action="append")
    parser.add_argument("samples", type=Path, nargs="+")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        words = harvest(arguments.samples, Path(scratch))
        for sm in arguments.sm or TARGETS:
            rows = learn(sm, words, Path(scratch))
            store(sm, rows)
            print(f"sm_{sm}: {len(rows)} opcodes", file=sys.stderr)


if __name__ == "__main__":
    main()
