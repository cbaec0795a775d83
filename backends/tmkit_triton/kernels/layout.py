"""The constants that kernels share with the host, and the fields of the int64 records they read."""

import triton.language as tl

from tmkit import plugin

ONE = tl.constexpr(plugin.ONE)
SCALE_BITS = tl.constexpr(plugin.SCALE_BITS)
CHANCE_STEPS = tl.constexpr(plugin.CHANCE_STEPS)
STEP_BITS = tl.constexpr((plugin.ONE // plugin.CHANCE_STEPS).bit_length() - 1)
GATHER_ON, GATHER_OFF = tl.constexpr(plugin.GATHER_ON), tl.constexpr(plugin.GATHER_OFF)

TYPE_IA = tl.constexpr(int(plugin.Kind.TYPE_IA))
TYPE_IB = tl.constexpr(int(plugin.Kind.TYPE_IB))
TYPE_II = tl.constexpr(int(plugin.Kind.TYPE_II))

UNIFORM_NEGATIVE = tl.constexpr(int(plugin.Method.UNIFORM_NEGATIVE))
FOCUSED_NEGATIVE = tl.constexpr(int(plugin.Method.FOCUSED_NEGATIVE))
EVERY_OUTPUT = tl.constexpr(int(plugin.Method.EVERY_OUTPUT))
REGRESSION = tl.constexpr(int(plugin.Method.REGRESSION))
EVERY_CLASS = tl.constexpr(int(plugin.Method.EVERY_CLASS))

# A row of the plan: one commit. FIRST is its place in the window, and COUNTER its example counter.
FIRST, COUNT, COUNTER, REPAIR_KEY, DROP_CLAUSE_KEY, DROP_LITERAL_KEY = map(tl.constexpr, range(6))
PLAN_STRIDE = tl.constexpr(6)
PLAN_SIZE: int = PLAN_STRIDE.value

# The settings of a span.
SETTINGS_SIZE = 12
(
    NEGATIVE_STREAM,
    SELECT_STREAM,
    MOVE_STREAM,
    SITE_STREAM,
    MARGIN_CAP,
    MARGIN_RECIPROCAL,
    NEGATIVE_SCALE,
    MAX_WEIGHT,
    DROP_CLAUSE_CHANCE,
    DROP_LITERAL_CHANCE,
    CLAUSE_OFFSET,
    OUTPUT_OFFSET,
) = map(tl.constexpr, range(SETTINGS_SIZE))

# The numbers of a bank's rule. Each kind sets those that its kernels read.
RULE_SIZE = 10
(
    BUDGET,
    FIRST_CLAUSE,
    LOW_BARRIER,
    HIGH_BARRIER,
    MOVABLE_LITERALS,
    FORGET_CHANCE,
    BOOST,
    DYNAMIC,
    MOST_WIDTH,
    FORGET_COUNT,
) = map(tl.constexpr, range(RULE_SIZE))
