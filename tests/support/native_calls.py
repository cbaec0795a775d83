"""Good arguments for each method of a bank written in C, for tests to spoil."""

import numpy as np

from tmkit.plugin import (
    ONE,
    BankRule,
    Dropout,
    Feedback,
    FlatGeometry,
    Margin,
    Method,
    Sites,
    Span,
    Teaching,
    VoteTable,
    Window,
    WindowGeometry,
    pack_bits,
)

STATES = [[3, 4, 3, 3, 3, 3]] * 4
BITS = pack_bits([[1, 1, 0], [0, 1, 1]])
PAIR, REFUSED = np.arange(2), (ValueError, TypeError, OverflowError)


def arguments():
    return {
        "sites": Sites(BITS, np.arange(3)),
        "feedback": Feedback(PAIR, PAIR, PAIR, np.uint8([0, 2]), PAIR, np.uint64([1, 2]), 0),
        "rule": BankRule(((3, ONE // 2),), True),
        "geometry": FlatGeometry(BITS),
        "span": Span(0, 0, PAIR, PAIR[:, None], None, 2, 1, Dropout(0, False, 0, 0)),
        "table": VoteTable(np.int32([[1, -1], [1, -1]]), False, True, 5),
        "teaching": Teaching(Method.UNIFORM_NEGATIVE, Margin.of(2), 1 << 24),
        "votes": np.zeros((2, 2), np.int64),
    }


def call(bank, method, given):
    names = {
        "apply": ("sites", "feedback", "rule"),
        "learn_span": ("geometry", "span", "rule", "table", "teaching", "votes"),
    }
    return getattr(bank, method)(*(given[name] for name in names[method]))


GOOD_WINDOW = Window(1, (4,), (2,), (1,), (0,), (3,), (1,))


def with_window(window, dense):
    return arguments() | {"geometry": WindowGeometry(pack_bits([[1, 1, 0, 1]] * 2), window, dense)}
