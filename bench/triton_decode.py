"""The Triton twin of the decode example's step. Triton reads its source, and would take annotations for its types."""
# mypy: ignore-errors
# ruff: noqa: ANN001, ANN201

import importlib

import torch
import triton
import triton.language as tl

layer = importlib.import_module("examples.decode_step")
HEADS, THREADS, WIDTH = layer.HEADS, layer.THREADS, layer.WIDTH
gain, into, out_of, up, down = layer.gain, layer.into, layer.out_of, layer.up, layer.down
STORE, ADD, SILU = range(3)


@triton.jit
def norm(x, gain, y, n: tl.constexpr):
    at = tl.arange(0, n)
    row = tl.load(x + at).to(tl.float32)
    tl.store(y + at, row * tl.rsqrt(tl.sum(row * row) / n + 1e-6) * tl.load(gain + at).to(tl.float32))


@triton.jit
def project(matrix, x, y, n: tl.constexpr, finish: tl.constexpr):
    row, at = tl.program_id(0), tl.arange(0, n)
    total = tl.sum(tl.load(matrix + row * n + at).to(tl.float32) * tl.load(x + at).to(tl.float32))
    if finish == 1:
        total += tl.load(y + row).to(tl.float32)
    if finish == 2:
        total = total / (1 + tl.exp(-total))
    tl.store(y + row, total)


@triton.jit(do_not_specialize=["position"])
def attend(qkv, keys, values, y, position, size: tl.constexpr, width: tl.constexpr):
    at = tl.program_id(0) * size + tl.arange(0, size)
    query, key, value = tl.load(qkv + at), tl.load(qkv + width + at), tl.load(qkv + 2 * width + at)
    tl.store(keys + position * width + at, key)
    tl.store(values + position * width + at, value)
    scaled = query.to(tl.float32) * size**-0.5
    most, mixed = tl.sum(scaled * key.to(tl.float32)), value.to(tl.float32)
    weights = most * 0 + 1
    for token in range(position):
        score = tl.sum(scaled * tl.load(keys + token * width + at).to(tl.float32))
        higher = tl.maximum(most, score)
        fade, weight = tl.exp(most - higher), tl.exp(score - higher)
        weights = weights * fade + weight
        mixed = mixed * fade + weight * tl.load(values + token * width + at).to(tl.float32)
        most = higher
    tl.store(y + at, mixed / weights)


def step(token, keys, values, position):
    x, y, qkv, hidden = token.clone(), torch.empty_like(token), token.new_empty(3 * WIDTH), token.new_empty(4 * WIDTH)
    norm[(1,)](x, gain, y, WIDTH)
    project[(3 * WIDTH,)](into, y, qkv, WIDTH, STORE)
    attend[(HEADS,)](qkv, keys, values, y, position, THREADS, WIDTH)
    project[(WIDTH,)](out_of, y, x, WIDTH, ADD)
    norm[(1,)](x, gain, y, WIDTH)
    project[(4 * WIDTH,)](up, y, hidden, WIDTH, SILU)
    project[(WIDTH,)](down, hidden, x, 4 * WIDTH, ADD)
    return x
