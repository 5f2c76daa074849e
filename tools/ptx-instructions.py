#!/usr/bin/env python3
"""Asks ptxas which targets take each arch-specific instruction.

Usage: ptx-instructions.py PTXAS > crates/ptx/data/specific.tsv

A pattern is a mnemonic and the modifiers that make it arch-specific. Its sample must be the form
that most targets take, since the row then stands for every form.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

MMA = "{f,f,f,f}, {r,r,r,r}, {r,r}, {f,f,f,f}"
SPARSE = "{f,f,f,f}, {r,r,r,r}, {r,r,r,r}, {f,f,f,f}, r, 0"
TMA = "cp.async.bulk.tensor"
LOAD = "global.{}.mbarrier::complete_tx::bytes"

SAMPLES = {
    "wgmma": "wgmma.fence.sync.aligned",
    "setmaxnreg": "setmaxnreg.inc.sync.aligned.u32 64",
    "tensormap.replace": "tensormap.replace.tile.rank.global.b1024.b32 [d], r",
    "tcgen05": "tcgen05.fence::before_thread_sync",
    "tcgen05.kind::i8": "tcgen05.mma.cta_group::1.kind::i8 [r], d, d, r, p",
    "tcgen05.ld.red": "tcgen05.ld.red.sync.aligned.32x32b.x2.min.u32 {r,s}, t, [r]",
    "redux.f32": "redux.sync.min.f32 f, f, r",
    "cvt.rs": "cvt.rs.f16x2.f32 r, f, f, r",
    "cvt.e2m1x2": "cvt.rn.f16x2.e2m1x2 r, b",
    "cvt.e2m3x2": "cvt.rn.f16x2.e2m3x2 r, h",
    "cvt.e3m2x2": "cvt.rn.f16x2.e3m2x2 r, h",
    "cvt.ue8m0x2": "cvt.rn.bf16x2.ue8m0x2 r, h",
    "ldmatrix.m16n16": "ldmatrix.sync.aligned.m16n16.x1.trans.shared.b8 {r,s}, [r]",
    "ldmatrix.b8x16": "ldmatrix.sync.aligned.m8n16.x1.shared.b8x16.b6x16_p32 {r}, [r]",
    "stmatrix.m16n8": "stmatrix.sync.aligned.m16n8.x1.trans.shared.b8 [r], {r}",
    "mma.e2m1": f"mma.sync.aligned.m16n8k32.row.col.kind::f8f6f4.f32.e2m1.e2m1.f32 {MMA}",
    "mma.e2m3": f"mma.sync.aligned.m16n8k32.row.col.kind::f8f6f4.f32.e2m3.e2m3.f32 {MMA}",
    "mma.e3m2": f"mma.sync.aligned.m16n8k32.row.col.kind::f8f6f4.f32.e3m2.e3m2.f32 {MMA}",
    "mma.kind::f8f6f4": f"mma.sync.aligned.m16n8k32.row.col.kind::f8f6f4.f32.e4m3.e4m3.f32 {MMA}",
    "mma.block_scale": "mma.sync.aligned.m16n8k32.row.col.kind::mxf8f6f4.block_scale"
    f".f32.e4m3.e4m3.f32.ue8m0 {MMA}, r, {{0,0}}, r, {{0,0}}",
    "mma.sp::ordered_metadata.kind::mxf4": "mma.sp::ordered_metadata.sync.aligned.m16n8k128.row.col"
    f".kind::mxf4.block_scale.f32.e2m1.e2m1.f32.ue8m0 {SPARSE}, r, {{0,0}}, r, {{0,0}}",
    "cp.tile::gather4.shared::cluster": f"{TMA}.2d.shared::cluster.{LOAD.format('tile::gather4')}"
    " [r], [d, {r,r,r,r,r}], [r]",
    "cp.tile::scatter4": f"{TMA}.2d.global.shared::cta.tile::scatter4.bulk_group"
    " [d, {r,r,r,r,r}], [r]",
    "cp.im2col::w::128": f"{TMA}.3d.shared::cta.{LOAD.format('im2col::w::128')}"
    " [r], [d, {r,r,r}], [r], {h,h}",
    "cp.cta_group::1": f"{TMA}.1d.shared::cta.{LOAD.format('tile')}.cta_group::1"
    " [r], [d, {r}], [r]",
    "cp.cta_group::2": f"{TMA}.1d.shared::cluster.{LOAD.format('tile')}.cta_group::2"
    " [r], [d, {r}], [r]",
    "clusterlaunchcontrol.multicast::cluster::all": "clusterlaunchcontrol.try_cancel.async"
    ".shared::cta.mbarrier::complete_tx::bytes.multicast::cluster::all.b128 [r], [r]",
    "multimem.e4m3x4": "multimem.ld_reduce.relaxed.gpu.global.add.e4m3x4 r, [d]",
    "multimem.e5m2x4": "multimem.ld_reduce.relaxed.gpu.global.add.e5m2x4 r, [d]",
    "add.u8x4": "add.u8x4 r, r, r",
    "add.s8x4": "add.s8x4 r, r, r",
    "applypriority.async": "applypriority.async.bulk.global.bulk_group.L2::evict_normal [d], r",
    "mbarrier.multicast::cluster::32b": "mbarrier.arrive.release.cluster.shared::cluster"
    ".multicast::cluster::32b.b64 _, [r], r",
}

FAMILIES = "100 103 107 110 120 121"
TARGETS = ["90", "90a"] + [sm + end for sm in FAMILIES.split() for end in ("", "f", "a")]
REGISTERS = ".reg .pred p; .reg .b8 b; .reg .b16 h; .reg .b32 r, s, t; .reg .f32 f; .reg .b64 d;"


def errors(ptxas: str, version: str, target: str, instruction: str) -> str:
    text = f".version {version}\n.target sm_{target}\n.address_size 64\n"
    text += f".entry k() .maxntid 128 {{ {REGISTERS}\n{instruction};\n}}\n"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.ptx").write_text(text)
        command = [ptxas, f"-arch=sm_{target}", "k.ptx"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return done.stderr if done.returncode else ""


def main(ptxas: str) -> None:
    version = subprocess.check_output([ptxas, "--list-version"], text=True).split()[-1]
    print(f"pattern\ttargets in PTX {version}\tsample")
    for pattern, sample in SAMPLES.items():
        answers = {target: errors(ptxas, version, target, sample) for target in TARGETS}
        targets = [f"sm_{target}" for target, answer in answers.items() if not answer]
        if not targets:
            sys.exit(f"no target takes {sample}: {set(answers.values())}")
        print(f"{pattern}\t{' '.join(targets)}\t{sample}")


if __name__ == "__main__":
    main(*sys.argv[1:])
