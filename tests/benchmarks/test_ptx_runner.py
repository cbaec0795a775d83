"""The PTX runner, on programs whose results and faults are known."""

import pytest

torch = pytest.importorskip("torch")

from asv_bench.ptx.runner import Cost, KernelFault, run  # noqa: E402

# %t is the thread, %own the address of its word, and %other that of its neighbour in another warp.
KERNEL = """
.visible .entry k(.param .u64 .ptr .global .align 1 k_param_0)
{{
    .reg .b32 %t;
    ld.param.b64 %first, [k_param_0];
    mov.u32 %t, %tid.x;
    xor.b32 %u, %t, 32;
    mad.wide.s32 %own, %t, 4, %first;
    mad.wide.s32 %other, %u, 4, %first; // a comment; with a semicolon
    {}
    ret;
}}
"""
LOAD_OTHER, STORE = "ld.global.b32 { %v }, [ %other + 0 ];", "st.global.b32 [%own], %v;"
LOAD_NEXT_LANE = "xor.b64 %next, %own, 4; ld.global.b32 %v, [%next];"
TO_SHARED = "shl.b32 %s, %t, 2; st.shared.b32 [%s], %t;"
FROM_SHARED = "shl.b32 %s, %u, 2; ld.shared::cta.b32 %v, [%s];"
BARRIER, ADD = "bar.sync 0;", "atom.global.gpu.relaxed.add.u32 %v, [%first], 1;"


def launch(*lines, programs=1):
    words = torch.arange(64, dtype=torch.int32)
    cost = run(KERNEL.format("\n".join(lines)), {"words": words}, programs, 2, shared_bytes=256)
    return words.tolist(), cost


@pytest.mark.parametrize(
    ("before", "barrier", "after", "swap"),
    [
        (LOAD_OTHER, BARRIER, STORE, 32),
        (TO_SHARED, BARRIER, FROM_SHARED + STORE, 32),
        (LOAD_NEXT_LANE, "bar.warp.sync -1;", STORE, 1),
    ],
    ids=["global", "shared", "one warp"],
)
def test_a_swap_needs_its_barrier(before, barrier, after, swap):
    assert launch(before, barrier, after)[0] == [thread ^ swap for thread in range(64)]
    with pytest.raises(KernelFault, match="a race between threads"):
        launch(before, after)


FAULTS = {
    "out of bounds at `ld.global": "ld.global.b32 %v, [%own+4];",
    "out of bounds at `st.global": "st.global.b8 [%own+-1], %t;",
    "out of bounds at `ld.shared": "ld.shared.b32 %v, [global_smem+256];",
    "a misaligned address": "ld.global.v2.b32 {%v, %w}, [%first+4];",
    "a race between threads.*in words": LOAD_OTHER + "bar.warp.sync -1;" + STORE,
    "a race between threads at `st": "st.global.b32 [%first], %t;",
    "a race between threads at `ld": ADD + "ld.global.b32 %v, [%first];",
    "a race between programs at `st": "mov.u32 %v, %ctaid.x;" + BARRIER + STORE,
    "a race between programs at `ld": LOAD_OTHER + BARRIER + STORE,
    "only some warps": "setp.lt.s32 %p, %t, 32; @%p bra $end;" + BARRIER + "$end:",
    "only some lanes": "setp.lt.s32 %p, %t, 5; @!%p bra $end;" + BARRIER + "$end:",
    "does not end": "$again: bra.uni $again;",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_faults(fault):
    with pytest.raises(KernelFault, match=fault):
        launch(FAULTS[fault], programs=2)


def test_additions_and_equal_stores_may_come_in_any_order():
    assert launch(ADD, "st.global.b32 [%first+4], 7;", programs=3)[0][:3] == [3 * 64, 7, 2]


def test_lanes_that_part_meet_again():
    loop = "$more: add.s32 %v, %v, 2; setp.lt.s32 %p, %v, %t; @%p bra $more;"
    words, _ = launch("mov.b32 %v, 0;", loop, "shfl.sync.bfly.b32 %v, %v, 1, 31, -1;", STORE)
    assert words[:6] == [2, 2, 4, 2, 6, 4]


def test_costs():
    """Two loads that are on their way together make one wait, and one that needs them another."""
    both = "ld.global.b32 %v, [%own]; ld.global.b32 %w, [%first]; add.s32 %v, %v, %w;"
    third = "mad.wide.s32 %at, %v, 4, %first; ld.global.b32 %v, [%at]; neg.s32 %v, %v;"
    assert launch(both, third, programs=3)[1] == Cost(6 * 12, 6 * (4 + 1 + 4), 2)


@pytest.mark.parametrize("unknown", ["add.f32 %v, %t, %t;", "mov.u32 %v, %tid.y;"])
def test_what_it_cannot_run_is_refused(unknown):
    with pytest.raises(NotImplementedError, match="The PTX runner"):
        launch(unknown)
