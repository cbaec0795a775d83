"""Draw scheme 1, as in tmkit_abi.h. Keys are int64 in memory and uint64 in arithmetic."""

import triton.language as tl

from tmkit_triton.kernels import inline


@inline
def derive(key: tl.tensor, step: tl.tensor) -> tl.tensor:
    z = key.to(tl.uint64) + (step.to(tl.uint64) + 1) * 0x9E3779B97F4A7C15
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9
    z = (z ^ z >> 27) * 0x94D049BB133111EB
    return z ^ z >> 31


@inline
def salt(index: tl.tensor) -> tl.tensor:
    i = index.to(tl.uint32)
    h = ((i & 0xFFFF) + 1) * 0x9E3779B1
    h = (h ^ h >> 15) * 0x85EBCA6B
    h = (h ^ h >> 13) * 0xC2B2AE35
    return i ^ h & 0xFFFF0000


@inline
def word(key: tl.tensor, salted: tl.tensor) -> tl.tensor:
    """Takes the salt of the index, which a loop over keys need not work out again."""
    product = (salted ^ key.to(tl.uint32)) * ((key >> 32).to(tl.uint32) | 1)
    return product ^ product >> 16


@inline
def happens(key: tl.tensor, salted: tl.tensor, chance: tl.tensor) -> tl.tensor:
    return (word(key, salted) >> 2).to(tl.int32) < chance.to(tl.int32)


@inline
def byte_limit(key: tl.tensor, chance: tl.tensor) -> tl.tensor:
    """From 0 to 256. A literal is hit if its byte of the drawn word is less."""
    return chance + ((key >> 42).to(tl.int32) & 0x3FFFFF) >> 22


@inline
def literal_hit(key: tl.tensor, salted: tl.tensor, lane: tl.tensor, chance: tl.tensor) -> tl.tensor:
    """1 or 0. `salted` is the salt of a quarter of the literal, and `lane` the remainder."""
    byte = word(key, salted).to(tl.int32) >> 8 * lane & 0xFF
    return (byte < byte_limit(key, chance)).to(tl.int32)


@inline
def below(key: tl.tensor, bound: tl.tensor) -> tl.tensor:
    return (key >> 1).to(tl.int64) % bound
