"""triton_launches.py 0|1|2|3|4 FOLDER: runs everyday Triton kernels, and saves their cubins."""

import sys
from pathlib import Path

import torch
import triton
import triton.language as tl


@triton.jit
def add(x: tl.tensor, y: tl.tensor, n: tl.tensor) -> None:
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(y + at, tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)


@triton.jit
def softmax(x: tl.tensor, y: tl.tensor, n: tl.tensor) -> None:
    columns = tl.arange(0, 1024)
    row = tl.load(x + tl.program_id(0) * n + columns, columns < n, -1e9)
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(y + tl.program_id(0) * n + columns, powers / tl.sum(powers, 0), columns < n)


@triton.jit
def transpose(x: tl.tensor, y: tl.tensor, n: tl.constexpr) -> None:
    rows = tl.program_id(0) * 64 + tl.arange(0, 64)
    columns = tl.program_id(1) * 64 + tl.arange(0, 64)
    tile = tl.load(x + rows[:, None] * n + columns[None, :])
    tl.store(y + columns[:, None] * n + rows[None, :], tl.trans(tile))


@triton.jit
def product(a: tl.tensor, c: tl.tensor, n: tl.tensor, size: tl.constexpr) -> None:
    rows = tl.program_id(0) * size + tl.arange(0, size)
    columns = tl.program_id(1) * size + tl.arange(0, size)
    inner = tl.arange(0, 32)
    total = tl.zeros((size, size), tl.float32)
    for k in range(0, n, 32):
        left = tl.load(a + rows[:, None] * n + (k + inner)[None, :])
        right = tl.load(a + (k + inner)[:, None] * n + columns[None, :])
        total = tl.dot(left, right, total)
    tl.store(c + rows[:, None] * n + columns[None, :], total.to(c.dtype.element_ty))


@triton.jit
def small_product(a: tl.tensor, c: tl.tensor, n: tl.tensor) -> None:
    product(a, c, n, 32)


@triton.jit
def normalize(x: tl.tensor, y: tl.tensor, n: tl.tensor) -> None:
    total = tl.zeros((512,), tl.float32)
    for first in range(0, n, 512):
        at = first + tl.arange(0, 512)
        row = tl.load(x + tl.program_id(0) * n + at, at < n, 0)
        total += row * row
    scale = tl.rsqrt(tl.sum(total, 0) / n)
    for first in range(0, n, 512):
        at = first + tl.arange(0, 512)
        row = tl.load(x + tl.program_id(0) * n + at, at < n)
        tl.store(y + tl.program_id(0) * n + at, row * scale, at < n)


@triton.jit
def columns(x: tl.tensor, y: tl.tensor) -> None:
    at = tl.program_id(0) * 4096 + tl.arange(0, 128)[:, None] * 32 + tl.arange(0, 32)[None, :]
    tile = tl.load(x + at)
    tl.store(y + at, tl.cumsum(tile, 0) - tl.max(tile, 0)[None, :] + tl.sum(tile, 1)[:, None])


@triton.jit
def attend(x: tl.tensor, y: tl.tensor, n: tl.tensor) -> None:
    at = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    queries = tl.load(x + tl.program_id(0) * 4096 + at)
    total = tl.zeros((64, 64), tl.float32)
    for first in range(0, n, 64):
        keys = tl.load(x + first * 64 + at)
        scores = tl.dot(queries, tl.trans(keys))
        weights = tl.exp(scores - tl.max(scores, 1)[:, None]).to(tl.float16)
        total = tl.dot(weights, tl.load(y + first * 64 + at), total)
    tl.store(x + tl.program_id(0) * 4096 + at, total.to(tl.float16))


@triton.jit
def masked_product(a: tl.tensor, c: tl.tensor, m: tl.tensor, n: tl.tensor, k: tl.tensor) -> None:
    across = tl.cdiv(n, 64)
    rows = tl.program_id(0) // across * 128 + tl.arange(0, 128)
    columns = tl.program_id(0) % across * 64 + tl.arange(0, 64)
    inner = tl.arange(0, 64)
    left = a + (rows % m)[:, None] * k + inner[None, :]
    right = a + inner[:, None] * n + (columns % n)[None, :]
    total = tl.zeros((128, 64), tl.float32)
    for first in range(0, k, 64):
        tile = tl.load(left, inner[None, :] < k - first, 0)
        total = tl.dot(tile, tl.load(right, inner[:, None] < k - first, 0), total)
        left += 64
        right += 64 * n
    is_inside = (rows < m)[:, None] & (columns < n)[None, :]
    tl.store(c + rows[:, None] * n + columns[None, :], total.to(tl.float16), is_inside)


@triton.jit
def gate(x: tl.tensor, y: tl.tensor, n: tl.tensor) -> None:
    at = tl.program_id(0) * 512 + tl.arange(0, 512)
    value = tl.load(x + 2 * at, at < n)
    tl.store(y + at, value * tl.sigmoid(value) * tl.load(x + 2 * at + 1, at < n), at < n)


@triton.jit
def rotate(x: tl.tensor, y: tl.tensor, pitch: tl.tensor) -> None:
    at = tl.program_id(0) * pitch + tl.arange(0, 32)[:, None] * 128 + tl.arange(0, 64)[None, :]
    angle = tl.load(y + tl.program_id(0) * 64 + tl.arange(0, 64))[None, :]
    low, high = tl.load(x + at), tl.load(x + at + 64)
    tl.store(x + at, low * tl.cos(angle) - high * tl.sin(angle))
    tl.store(x + at + 64, low * tl.sin(angle) + high * tl.cos(angle))


@triton.jit
def column_sums(x: tl.tensor, y: tl.tensor, m: tl.tensor, n: tl.tensor) -> None:
    columns = tl.program_id(0) * 128 + tl.arange(0, 128)
    total = tl.zeros((32, 128), tl.float32)
    for first in range(0, m, 32):
        rows = first + tl.arange(0, 32)
        is_inside = (rows < m)[:, None] & (columns < n)[None, :]
        total += tl.load(x + rows[:, None] * n + columns[None, :], is_inside, 0)
    tl.store(y + columns, tl.sum(total, 0), columns < n)


@triton.jit
def turn(x: tl.tensor, y: tl.tensor, m: tl.tensor, n: tl.tensor) -> None:
    rows = tl.program_id(0) * 32 + tl.arange(0, 32)[:, None]
    columns = tl.program_id(1) * 128 + tl.arange(0, 128)[None, :]
    is_inside = (rows < m) & (columns < n)
    tl.store(y + columns * m + rows, tl.load(x + rows * n + columns, is_inside), is_inside)


@triton.jit
def order(x: tl.tensor, y: tl.tensor) -> None:
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(y + at, tl.sort(tl.load(x + at)))


@triton.jit
def scaled_rows(x: tl.tensor, y: tl.tensor, pitch: tl.tensor) -> None:
    at = (tl.program_id(0) * 16 + tl.arange(0, 16))[:, None] * pitch + tl.arange(0, 128)[None, :]
    tile = tl.load(x + at)
    scale = tl.max(tl.abs(tile), 0)[None, :] + tl.max(tile, 1)[:, None]
    tl.store(y + at, (tile / scale).to(tl.int8))


@triton.jit
def log_sum(x: tl.tensor, y: tl.tensor, n: tl.tensor) -> None:
    total = tl.zeros((2048,), tl.float32)
    for first in range(0, n, 2048):
        at = first + tl.arange(0, 2048)
        total += tl.exp(tl.load(x + tl.program_id(0) * n + at, at < n, -1e9))
    tl.store(y + tl.program_id(0), tl.log(tl.sum(total, 0)))


@triton.jit
def attend_earlier(x: tl.tensor, y: tl.tensor, pitch: tl.tensor) -> None:
    rows, inner = tl.program_id(0) * 64 + tl.arange(0, 64), tl.arange(0, 128)[None, :]
    queries = tl.load(x + rows[:, None] * pitch + inner)
    total = tl.zeros((64, 128), tl.float32)
    for first in range(0, tl.program_id(0) * 64 + 64, 32):
        earlier = first + tl.arange(0, 32)
        scores = tl.dot(queries, tl.trans(tl.load(x + earlier[:, None] * pitch + inner)))
        weights = tl.where(rows[:, None] >= earlier[None, :], tl.exp(scores), 0).to(tl.float16)
        total = tl.dot(weights, tl.load(y + earlier[:, None] * pitch + inner), total)
    tl.store(y + (rows[:, None] + 2048) * pitch + inner, total.to(tl.float16))


@triton.jit
def running_sum(x: tl.tensor, y: tl.tensor) -> None:
    at = tl.program_id(0) * 4096 + tl.arange(0, 4096)
    tl.store(y + at, tl.flip(tl.cumsum(tl.load(x + at), 0), 0))


@triton.jit
def widened_product(a: tl.tensor, c: tl.tensor) -> None:
    rows, inner = tl.program_id(0) * 64 + tl.arange(0, 64), tl.arange(0, 64)
    total = tl.zeros((64, 64), tl.float32)
    for first in range(0, 1024, 64):
        weights = tl.load(a + (first + inner[:, None]) * 64 + inner).to(tl.float16)
        total = tl.dot(tl.load(c + rows[:, None] * 1024 + first + inner), weights, total)
    tl.store(c + (rows[:, None] + 2048) * 1024 + inner, total.to(tl.float16))


@triton.jit
def largest(x: tl.tensor, y: tl.tensor, pitch: tl.tensor) -> None:
    rows = tl.program_id(0) * 16 + tl.arange(0, 16)
    tile = tl.load(x + rows[:, None] * pitch + tl.arange(0, 256))
    tl.store(y + rows, tl.argmax(tile, 1).to(tl.float32))
    tl.store(y + 8192 + tl.program_id(0) * 256 + tl.arange(0, 256), tl.max(tile, 0))


@triton.jit
def pairs(x: tl.tensor, y: tl.tensor) -> None:
    at = tl.program_id(0) * 2048 + tl.arange(0, 2048)
    even, odd = tl.load(x + 2 * at), tl.load(x + 2 * at + 1)
    tl.store(y + tl.program_id(0) * 4096 + tl.arange(0, 4096), tl.interleave(odd, even))


x, y = (torch.rand(4096, 4096, device="cuda") for _ in range(2))
if sys.argv[1] == "0":
    kernels = [
        add[(4096,)](x, y, 4096 * 1024 - 48),
        softmax[(512,)](x, y, 781),
        transpose[(8, 8)](x, y, 4096),
        product[(4, 4)](x.half(), y.half(), 4096, 128),
        small_product[(4, 4)](x, y, 4096),
    ]
elif sys.argv[1] == "1":
    kernels = [
        normalize[(256,)](x, y, 4096),
        columns[(256,)](x, y),
        attend[(16,)](x.half(), y.half(), 8192),
    ]
elif sys.argv[1] == "2":
    kernels = [
        masked_product[(16 * 16,)](x.half(), y.half(), 2000, 1024, 512),
        gate[(1954,)](x, y, 1_000_003),
        rotate[(512,)](x, y, 4096),
        column_sums[(6,)](x, y, 200, 768),
        turn[(63, 24)](x, y, 2000, 3008),
        order[(64,)](x, y),
    ]
elif sys.argv[1] == "3":
    kernels = [
        scaled_rows[(64,)](x, y.to(torch.int8), 768),
        log_sum[(64,)](x, y, 50257),
        attend_earlier[(16,)](x.half(), y.half(), 1024),
        running_sum[(64,)](x, y),
    ]
else:
    kernels = [
        widened_product[(16,)](x.to(torch.int8), y.half()),
        largest[(64,)](x, y, 4096),
        pairs[(64,)](x, y),
    ]
for kernel in kernels:
    Path(sys.argv[2], f"{kernel.name}.cubin").write_bytes(kernel.asm["cubin"])
