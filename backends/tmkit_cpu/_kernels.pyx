# cython: language_level=3
"""Hands the C kernels' tables to Python."""

from cpython.pycapsule cimport PyCapsule_New

cdef extern from "base/levels.h":
    const char *TMKIT_CAPSULE_NAME
    const void *tmkit_cpu_table(int level, int kind)

cdef extern from "threads/threads.h":
    int tmkit_cpu_always_split
    int tmkit_cpu_stall_at
    long long tmkit_cpu_count_rests()
    void tmkit_cpu_init_threads(int quota)
    int tmkit_cpu_openmp_version()
    int tmkit_cpu_default_threads()
    int tmkit_cpu_threads_for(int requested, long long pieces, double cycles, double per_thread)


def capsule(int level, int kind=0):
    """A bank kind's table at a SIMD level, or None if this processor cannot run it."""
    cdef const void *table = tmkit_cpu_table(level, kind)
    return PyCapsule_New(<void *>table, TMKIT_CAPSULE_NAME, NULL) if table else None


def init_threads(int quota):
    tmkit_cpu_init_threads(quota)


def openmp_version():
    return tmkit_cpu_openmp_version()


def default_threads():
    return tmkit_cpu_default_threads()


def threads_for(int requested, long long pieces, double work, double per_thread):
    """The threads worth starting, if each must get so much work. `requested` is 0 by default."""
    return tmkit_cpu_threads_for(requested, pieces, work, per_thread)


def always_split(bint on):
    """Use every requested thread however small the work, so that tests reach those paths."""
    global tmkit_cpu_always_split
    tmkit_cpu_always_split = on


def stall_workers(turn):
    """For tests: workers never start (0), or stop at a team's `turn` until it gives up."""
    global tmkit_cpu_stall_at
    tmkit_cpu_stall_at = -1 if turn is None else turn


def count_rests():
    """How often teams have lost so much time to waiting that lone threads took over."""
    return tmkit_cpu_count_rests()
