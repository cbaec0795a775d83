"""Counting the bits of a word, and working on its four bytes at once."""

import triton.language as tl

from tmkit_triton.kernels import inline


@inline
def count_bits(words: tl.tensor) -> tl.tensor:
    """The compiler turns this idiom into one instruction, and the interpreter has no other way."""
    bits = words.to(tl.uint32)
    bits -= bits >> 1 & 0x55555555
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333)
    return ((bits + (bits >> 4) & 0x0F0F0F0F) * 0x01010101 >> 24).to(tl.int32)


@inline
def bytes_from(words: tl.tensor, least: tl.tensor) -> tl.tensor:
    """1 in each byte that is at least `least`, which is from 0 to 256, and 0 in the others."""
    # Those are the bytes that carry when 256 - least is added. Top bits are added apart, by logic.
    added = (256 - least).to(tl.uint32)
    has_top = added > 128
    low = (words & 0x7F7F7F7F) + tl.where(has_top, added - 128, added) * 0x01010101
    top = tl.where(has_top, 0x01010101, 0).to(tl.uint32) << 7
    return (words & low | top & (words | low)) >> 7 & 0x01010101


@inline
def bits_to_bytes(bits: tl.tensor) -> tl.tensor:
    """The four lowest bits, each as a byte."""
    return (bits.to(tl.uint32) & 15) * 0x00204081 & 0x01010101


@inline
def bytes_to_bits(flags: tl.tensor) -> tl.tensor:
    return (flags * 0x01020408 >> 24).to(tl.int32)
