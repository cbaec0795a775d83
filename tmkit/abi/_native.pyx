# cython: language_level=3, auto_pickle=False
"""A ClauseBank over a C backend's table.

Every size and index is checked first, so that no Python caller can make a backend write astray.
"""

from cpython.buffer cimport (
    PyBUF_C_CONTIGUOUS, PyBUF_RECORDS_RO, PyBuffer_IsContiguous, PyBuffer_Release,
    PyObject_GetBuffer,
)
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from tmkit.abi._abi cimport *

import math
import operator
import os
import threading
import weakref

import numpy as np

from tmkit.base.errors import BackendError
from tmkit.base.limits import (
    MAX_CLAUSES, MAX_FEATURES, MAX_INPUT_BITS, MAX_OUTPUTS, MAX_STATES, MAX_THREADS, MAX_WEIGHT,
)
from tmkit.abi.records import (
    Ability, ArraySpec, FlatGeometry, GatherGeometry, GraphGeometry, KindSpec, Matches,
    WindowGeometry,
)
from tmkit.abi.abilities import needs_of_rule, needs_of_span
from tmkit.data.sparse_bits import SparseBits


include "_marshal.pxi"

cdef extern from "pack_bytes.h" nogil:
    uint8_t pack_rows(const uint8_t *rows, int64_t n_rows, int64_t n_bits, uint64_t *words)


cdef int copy_table(capsule, tmkit_backend *out) except -1:
    """With NULL wherever the backend's own table, from an earlier header, has ended."""
    cdef tmkit_backend *given = <tmkit_backend *>PyCapsule_GetPointer(capsule, TMKIT_CAPSULE_NAME)
    memset(out, 0, sizeof(tmkit_backend))
    memcpy(out, given, min(given.size, sizeof(tmkit_backend)))
    return 0


_banks = weakref.WeakSet()


def _release_after_fork():
    for bank in _banks:
        (<NativeBank>bank).lock = threading.Lock()


os.register_at_fork(after_in_child=_release_after_fork)


cdef class NativeBank:
    """NativeBank(capsule, spec, *, name, threads=None)

    The `ClauseBank`, `FusedBank` and `ShardBank` of a backend that is written in C.

    ``capsule`` holds its ``tmkit_backend`` table, and ``spec`` is a `BankSpec` or a `KindSpec`.
    Errors call it by ``name``, and it may use at most ``threads`` threads.
    """

    cdef tmkit_backend table
    cdef tmkit_bank *bank
    cdef int64_t n_clauses, n_features, n_states
    cdef object capsule, lock, name
    cdef dict arrays
    cdef bint standard, imported
    cdef object __weakref__

    def __cinit__(self, capsule, spec, *, name, threads=None):
        self.name, self.capsule, self.lock = name, capsule, threading.Lock()
        if problem := NativeBank.mismatch(capsule):
            raise BackendError(f"The {name} backend cannot run here: {problem}")
        copy_table(capsule, &self.table)
        self.n_clauses, self.n_features = spec.n_clauses, spec.n_features
        require(0 < self.n_clauses <= MAX_CLAUSES, "a clause count out of range")
        require(0 < self.n_features <= MAX_FEATURES, "a feature count out of range")
        require(0 <= spec.first_clause <= MAX_CLAUSES, "a first clause out of range")
        require(0 <= (threads or 0) <= MAX_THREADS, "a thread count out of range")
        cdef list loans = []
        cdef tmkit_bank_spec c_spec = tmkit_bank_spec(
            sizeof(tmkit_bank_spec), self.n_clauses, self.n_features, spec.first_clause,
            0, 0, threads or 0, 0, NULL,
        )
        self.standard = self.table.kind == NULL
        require(
            (spec.kind if isinstance(spec, KindSpec) else None)
            == (None if self.standard else self.table.kind.decode()),
            "the spec of another kind than its table runs",
        )
        if self.standard:
            dtype = np.dtype(spec.state_dtype)
            require(dtype in (np.uint8, np.int16, np.int32), "an unknown state type")
            self.n_states = c_spec.n_states = whole(spec.n_states, 1, MAX_STATES, "a state count")
            c_spec.state_bytes = dtype.itemsize
            shape, top = (self.n_clauses, 2 * self.n_features), 2 * <int64_t>c_spec.n_states - 1
            self.arrays = {"ta_state": ArraySpec(shape, dtype.type, (0, top))}
        else:
            self.arrays, c_spec.settings = dict(spec.arrays), to_settings(spec.settings, loans)
        cdef tmkit_bank *bank = NULL
        cdef int32_t status
        with nogil:
            status = self.table.create(&c_spec, &bank)
        self.check(status, "create")
        self.bank = bank
        _banks.add(self)

    def __dealloc__(self):
        if self.bank != NULL:
            self.table.destroy(self.bank)

    @staticmethod
    def mismatch(capsule):
        """Why this tmkit cannot use a backend's table, or None. For `Backend.unavailable`."""
        if not PyCapsule_IsValid(capsule, TMKIT_CAPSULE_NAME):
            return "it gave no capsule named 'tmkit.backend'."
        cdef tmkit_backend table
        copy_table(capsule, &table)
        if table.size == 0:
            return "the size field of its table is not set."
        cdef object theirs, ours
        for what, theirs, ours in (
            ("ABI version", table.abi_version, TMKIT_ABI_VERSION),
            ("draw scheme", table.draw_scheme, TMKIT_DRAW_SCHEME),
        ):
            if theirs != ours:
                return (
                    f"it was compiled for {what} {theirs}, and this tmkit has {what} {ours}. "
                    "Rebuild or upgrade it."
                )
        if (
            table.create == NULL or table.destroy == NULL
            or table.import_state == NULL or table.export_state == NULL
            or table.evaluate == NULL or table.apply == NULL
        ):
            return "its table lacks a primitive."
        return None

    @property
    def abilities(self):
        return Ability(self.table.abilities & sum(Ability))

    cdef int check(self, int32_t status, str function) except -1:
        if status == TMKIT_NO_MEMORY:
            raise MemoryError(f"The {self.name} backend ran out of memory in {function}.")
        if status != TMKIT_OK:
            raise BackendError(f"The {self.name} backend failed in {function}, status {status}.")
        return 0

    cdef list new_loans(self):
        require(self.imported, "no state yet")
        return []

    cdef void *states(self, state, list loans, bint check_values) except? NULL:
        cdef tmkit_array *arrays = to_arrays(self.arrays, state, loans, check_values)
        return arrays[0].data if self.standard else <void *>arrays

    cdef tmkit_rule rule(self, rule, list loans) except *:
        if self.standard:
            require(not int(needs_of_rule(rule)) & ~self.table.abilities, "a rule that it cannot follow")
            return to_rule(rule, self.n_features, self.n_states, loans)
        return tmkit_rule(
            sizeof(tmkit_rule), 0, NULL, NULL, 0, 0, 0, to_settings(rule, loans), 0, 0, 0, 0, 0, 0
        )

    cdef bint geometry(self, geometry, rows, geometry_structs *out, list loans) except -1:
        if self.table.reads_sparse:
            return to_sparse_geometry(geometry, rows, self.n_features, out, loans)
        return to_geometry(geometry, self.n_clauses, self.n_features, out, loans)

    def import_state(self, state):
        cdef list loans = []
        cdef int32_t status
        cdef const void *states = self.states(state, loans, True)
        with self.lock, nogil:
            status = self.table.import_state(self.bank, states)
        self.check(status, "import_state")
        self.imported = True

    def export_state(self):
        cdef list loans = self.new_loans()
        state = {name: np.empty(spec.shape, spec.dtype) for name, spec in self.arrays.items()}
        cdef void *out = self.states(state, loans, False)
        cdef int32_t status
        with self.lock, nogil:
            status = self.table.export_state(self.bank, out)
        self.check(status, "export_state")
        return state

    def evaluate(self, sites, *, learning, dropped_literals=None, features=None, start=None):
        cdef list loans = self.new_loans()
        cdef tmkit_sites c_sites = to_sites(sites, self.n_features, self.table.reads_sparse, loans)
        first, end = (0, self.n_features) if features is None else features
        require(0 <= first <= end <= self.n_features, "a feature range out of bounds")
        matches = np.empty((self.n_clauses, c_sites.n_sites), np.bool_)
        outputs = np.empty((c_sites.n_groups, self.n_clauses), np.int32)
        cdef tmkit_evaluation evaluation = tmkit_evaluation(
            sizeof(tmkit_evaluation), first, end,
            lend_flags(loans, dropped_literals, (2 * self.n_features,), "dropped literals"),
            lend_flags(loans, start, matches.shape, "a starting mask"),
            <uint8_t *>address(matches), <int32_t *>address(outputs), bool(learning), 0,
        )
        cdef int32_t status
        with self.lock, nogil:
            status = self.table.evaluate(self.bank, &c_sites, &evaluation)
        self.check(status, "evaluate")
        return Matches(matches, outputs)

    def apply(self, sites, feedback, rule):
        cdef list loans = self.new_loans()
        cdef tmkit_sites c_sites = to_sites(sites, self.n_features, self.table.reads_sparse, loans)
        cdef tmkit_rule c_rule = self.rule(rule, loans)
        cdef tuple shape = (len(feedback.clause),)
        cdef tmkit_feedback events = tmkit_feedback(
            sizeof(tmkit_feedback), shape[0],
            <int64_t *>lend(loans, feedback.example, np.int64, shape, "examples", (0, c_sites.n_groups - 1)),
            <int64_t *>lend(loans, feedback.output, np.int64, shape, "outputs"),
            <int64_t *>lend(loans, feedback.clause, np.int64, shape, "clauses", (0, self.n_clauses - 1)),
            <uint8_t *>lend(loans, feedback.kind, np.uint8, shape, "event kinds", (0, TMKIT_TYPE_II)),
            <int64_t *>lend(loans, feedback.site, np.int64, shape, "sites"),
            <uint64_t *>lend(loans, feedback.key, np.uint64, shape, "keys"),
            feedback.repair_key,
            lend_flags(loans, feedback.dropped_literals, (2 * self.n_features,), "dropped literals"),
            NULL, 0,
        )
        if feedback.hidden is not None:
            require(Ability.HIDDEN in self.abilities, "hidden literals, which it cannot take")
            events.hidden = to_hidden(feedback.hidden, c_sites.n_groups, self.n_features, loans)
            events.n_hidden = feedback.hidden.shape[-1]
        cdef int64_t i
        for i in range(events.n_events):
            require(i == 0 or events.clause[i - 1] <= events.clause[i], "events out of order")
            require(
                events.kind[i] == TMKIT_TYPE_IB or 0 <= events.site[i] < c_sites.n_sites,
                "an event on a site that does not exist",
            )
        cdef int32_t status
        with self.lock, nogil:
            status = self.table.apply(self.bank, &c_sites, &events, &c_rule)
        self.check(status, "apply")

    def learn_span(self, geometry, span, rule, table, teaching, votes):
        return self.learn(geometry, span, rule, table, teaching, votes, None)

    def learn_shard(self, geometry, span, rule, table, teaching, votes, whole):
        require(whole is not None, "a shard of no machine")
        return self.learn(geometry, span, rule, table, teaching, votes, whole)

    cdef learn(self, geometry, span, rule, table, teaching, votes, machine):
        cdef list loans = self.new_loans()
        cdef geometry_structs c
        function = self.table.learn_span if machine is None else self.table.learn_shard
        if function == NULL or not self.geometry(geometry, span.rows, &c, loans):
            return False
        cdef tmkit_rule c_rule = self.rule(rule, loans)
        cdef tmkit_vote_table c_table = to_table(table, self.n_clauses, loans)
        cdef int64_t n_outputs = c_table.n_outputs
        if machine is not None:
            n_outputs = whole(machine.n_outputs, n_outputs, MAX_OUTPUTS, "an output count")
        cdef tmkit_teaching c_teaching = to_teaching(teaching, n_outputs, loans)
        cdef tmkit_span c_span = to_span(span, &c.geometry, n_outputs, c_teaching.method, loans)
        if int(needs_of_span(teaching, span.masks, n_outputs)) & ~self.table.abilities:
            return False
        add_masks(span.masks, &c_span, n_outputs, self.n_clauses, self.n_features, loans)
        if machine is not None:
            c_span.all_outputs = n_outputs
            place_shard(machine, &c_span, &c_table, c_teaching.method, loans)
        if votes is not None:
            c_span.votes = <int64_t *>in_place(
                votes, np.int64, (c_span.n_examples, c_table.n_outputs), "votes"
            )
        cdef int32_t status
        with self.lock, nogil:
            status = function(self.bank, &c.geometry, &c_span, &c_rule, &c_table, &c_teaching)
        if status != TMKIT_DECLINED:
            self.check(status, "learn_span" if machine is None else "learn_shard")
        return status == TMKIT_OK

    cdef bint geometry_of_range(
        self, geometry, int64_t start, int64_t stop, geometry_structs *out, list loans
    ) except -1:
        require(0 <= start <= stop, "a range of rows out of bounds")
        if not self.geometry(geometry, range(start, stop), out, loans):
            return False
        require(stop <= out.geometry.n_examples, "a range of rows out of bounds")
        return True

    def predict_span(self, geometry, int64_t start, int64_t stop, table, bint learning):
        cdef list loans = self.new_loans()
        cdef geometry_structs c
        if self.table.predict_span == NULL or not self.geometry_of_range(geometry, start, stop, &c, loans):
            return None
        return self.predict(&c.geometry, start, stop, table, learning, loans)

    def outputs_span(self, geometry, int64_t start, int64_t stop, bint learning, outputs):
        cdef list loans = self.new_loans()
        cdef geometry_structs c
        if self.table.outputs_span == NULL or not self.geometry_of_range(geometry, start, stop, &c, loans):
            return False
        cdef int32_t *out = <int32_t *>in_place(outputs, np.int32, (stop - start, self.n_clauses), "outputs")
        cdef int32_t status
        with self.lock, nogil:
            status = self.table.outputs_span(self.bank, &c.geometry, start, stop, learning, out)
        if status != TMKIT_DECLINED:
            self.check(status, "outputs_span")
        return status == TMKIT_OK

    def _predict_bytes(self, x, table, bint learning):
        """`predict_span` for a NumPy array of flat rows, whose checking and packing in Python would
        take longer than a row's votes. None unless it has a dense byte, 0 or 1, for each feature."""
        cdef list loans = self.new_loans()
        if self.table.predict_span == NULL or self.table.reads_sparse or x.dtype.kind not in "biu":
            return None
        cdef Py_buffer view
        cdef uint64_t *words = NULL
        cdef tmkit_geometry geometry
        PyObject_GetBuffer(x, &view, PyBUF_RECORDS_RO)
        try:
            if not (
                view.itemsize == 1 and view.ndim == 2 and view.shape[1] == self.n_features
                and PyBuffer_IsContiguous(&view, b"C")
            ):
                return None
            words = <uint64_t *>PyMem_Malloc(8 * view.shape[0] * ((self.n_features + 63) // 64))
            if words == NULL or pack_rows(<uint8_t *>view.buf, view.shape[0], self.n_features, words) > 1:
                return None
            geometry = tmkit_geometry(
                sizeof(tmkit_geometry), TMKIT_GEOMETRY_FLAT, 0, view.shape[0], words,
                NULL, NULL, NULL, NULL, NULL,
            )
            return self.predict(&geometry, 0, view.shape[0], table, learning, loans)
        finally:
            PyMem_Free(words)
            PyBuffer_Release(&view)

    cdef predict(
        self, tmkit_geometry *geometry, int64_t start, int64_t stop, table, bint learning, list loans
    ):
        cdef tmkit_vote_table c_table = to_table(table, self.n_clauses, loans)
        votes = np.empty((stop - start, c_table.n_outputs), np.int64)
        cdef int64_t *out = <int64_t *>address(votes)
        cdef int32_t status
        with self.lock, nogil:
            status = self.table.predict_span(self.bank, geometry, start, stop, &c_table, learning, out)
        if status == TMKIT_DECLINED:
            return None
        self.check(status, "predict_span")
        return votes
