"""Small tasks for every kind of machine, and ways to cut them into chunks."""

import itertools

import numpy as np
from scipy import sparse

import tmkit

N_ROWS = 61
DROPOUT = {"drop_clause_p": 0.2, "drop_literal_p": 0.1, "drop_granularity": "batch"}
BATCH = {"mode": "batch", "batch_size": 8}
CLASS_OWNED = {"type": "class_owned", "weighted": True, "T": 6}
COALESCED = {"type": "coalesced", "T": 6}
HARD_BUDGET = {"max_included_literals": 3, "budget_mode": "hard", "init": "random"}
CONV = {"type": "conv", "patch_size": [2, 2]}
PIXELS = {"type": "segmentation", "patch_size": 3, "patches_per_commit": 40, "ignore_index": 9}

CONFIGS = {
    "class_owned": {"output": CLASS_OWNED},
    "class_owned, batch": {"output": CLASS_OWNED, "feedback": BATCH | DROPOUT, "bank": HARD_BUDGET},
    "focused": {"output": CLASS_OWNED, "feedback": BATCH | {"focused_negative_sampling": True}},
    "coalesced": {"output": COALESCED, "feedback": DROPOUT | {"batch_size": 8}},
    "coalesced, batch": {"output": COALESCED, "feedback": BATCH | DROPOUT, "bank": HARD_BUDGET},
    "multi_label": {"output": COALESCED | {"multi_label": True}, "feedback": BATCH},
    "regression": {"output": {"type": "regression", "weighted": True}, "feedback": BATCH},
    "conv": {"input": CONV, "output": CLASS_OWNED},
    "conv, coalesced": {"input": CONV, "output": COALESCED, "feedback": BATCH},
    "segmentation": {"input": PIXELS, "output": CLASS_OWNED, "feedback": BATCH | DROPOUT},
    "segmentation, coalesced": {"input": PIXELS, "output": COALESCED, "feedback": BATCH},
    "fuzzy": {"bank": {"type": "fuzzy"}, "output": {"T": 6}},
    "sparse": {"bank": {"type": "sparse"}, "output": COALESCED, "feedback": BATCH},
    "sparse, class_owned": {
        "bank": {"type": "sparse"},
        "output": CLASS_OWNED,
        "feedback": {"focused_negative_sampling": False},
    },
    "sparse, focused": {"bank": {"type": "sparse"}, "output": CLASS_OWNED, "feedback": BATCH},
    "graph": {"input": {"type": "graph", "depth": 2}, "output": COALESCED, "feedback": BATCH},
}


def task(name, n_rows=N_ROWS):
    """(config, x, y). There are four classes, and the first rows have them all."""
    config = {"seed": 3} | CONFIGS[name]
    config["bank"] = {"n_clauses": 10} | config.get("bank", {})
    x = np.random.default_rng(0).integers(0, 2, (n_rows, 12), dtype=np.uint8)
    x[:4, :2] = [[0, 0], [0, 1], [1, 0], [1, 1]]
    y = 2 * x[:, 0].astype(np.int64) + x[:, 1]
    kind = name.split(",")[0]
    if kind == "multi_label":
        y = x[:, :3]
    elif kind == "sparse":
        x = sparse.csr_array(x)
    elif kind == "graph":
        rows = [row[: 4 + label] for row, label in zip(x.tolist(), y, strict=True)]
        x = tmkit.GraphBatch.from_symbols(rows)
    elif kind in ("conv", "segmentation"):
        x = x.reshape(n_rows, 1, 3, 4)
        if kind == "segmentation":
            y = y[:, None, None] * x[:, 0]
            y[5::9, 0] = 9
    return config, x, y


def cut(sizes, *arrays):
    """Chunks of these sizes, over and over."""
    start, chunks = 0, []
    for size in itertools.cycle(sizes):
        if start >= arrays[1].shape[0]:
            return chunks
        chunks.append(tuple(array[start : start + size] for array in arrays))
        start += size
