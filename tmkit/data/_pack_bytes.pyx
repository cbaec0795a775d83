# cython: language_level=3, auto_pickle=False
"""Packs and checks rows of bytes in one pass. NumPy takes three, and is slow on short rows."""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int64_t, uint8_t, uint64_t


cdef extern from "pack_bytes.h" nogil:
    uint8_t pack_rows(const uint8_t *rows, int64_t n_rows, int64_t n_bits, uint64_t *words)


def pack_bytes(rows, words):
    """Set a bit of `words` for each byte of `rows` that is not 0, and return the OR of all bytes.

    Both are dense, and `rows` is flattened after its first axis.
    """
    cdef Py_buffer source, target
    cdef int64_t n_rows = len(rows), n_bits
    cdef uint8_t seen
    PyObject_GetBuffer(rows, &source, PyBUF_C_CONTIGUOUS)
    try:
        PyObject_GetBuffer(words, &target, PyBUF_C_CONTIGUOUS | PyBUF_WRITABLE)
        try:
            n_bits = source.len // max(1, n_rows)
            if source.itemsize != 1 or target.len != 8 * n_rows * ((n_bits + 63) // 64):
                raise ValueError("The words do not fit these rows of bytes.")
            with nogil:
                seen = pack_rows(<uint8_t *>source.buf, n_rows, n_bits, <uint64_t *>target.buf)
        finally:
            PyBuffer_Release(&target)
    finally:
        PyBuffer_Release(&source)
    return seen
