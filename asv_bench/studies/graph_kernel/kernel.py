"""The Weisfeiler-Lehman subtree kernel, with an SVM that is tuned on its training graphs."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import sklearn  # type: ignore[import-untyped, unused-ignore]
from scipy import sparse
from sklearn.model_selection import StratifiedKFold  # type: ignore[import-untyped, unused-ignore]
from sklearn.svm import SVC  # type: ignore[import-untyped, unused-ignore]

from tmkit.graphs.arrays import owners_of
from tmkit.graphs.attributes import read_attributes

from .data import Array

DEPTHS = range(6)
COSTS = 0.1, 1, 10, 100, 1000
INNER_FOLDS = 5


def subtree_kernels(X: Any, edge_labels: bool) -> Iterator[Array]:
    """For each depth: the products of the graphs' counts of subtrees up to that depth."""
    graphs = read_attributes(X)
    owners, labels = owners_of(graphs.node_starts), graphs.node_attributes["label"].tolist()
    edges = (graphs.edges + graphs.node_starts[owners_of(graphs.edge_starts), None]).tolist()
    kinds = graphs.edge_attributes["label"].tolist() if edge_labels else [0] * len(edges)
    total = np.zeros((len(graphs), len(graphs)))
    for _ in DEPTHS:
        numbers: dict[Any, int] = {}
        labels = [numbers.setdefault(label, len(numbers)) for label in labels]
        shape = len(graphs), len(numbers)
        counts = sparse.csr_array((np.ones(len(labels)), (owners, labels)), shape)
        yield (total := total + (counts @ counts.T).toarray())
        heard: list[list[Any]] = [[] for _ in labels]
        for (source, destination), kind in zip(edges, kinds, strict=True):
            heard[destination].append((kind, labels[source]))
        labels = [(label, *sorted(own)) for label, own in zip(labels, heard, strict=True)]


def _forms(kernel: Array, train: Array) -> tuple[Array, Array]:
    """As it is but for its unit, and with each graph's length made 1."""
    lengths = np.sqrt(np.diag(kernel))
    return kernel / np.diag(kernel)[train].mean(), kernel / np.outer(lengths, lengths)


def _predicted(kernel: Array, cost: float, y: Array, train: Array, test: Array) -> Array:
    machine = SVC(C=cost, kernel="precomputed").fit(kernel[np.ix_(train, train)], y[train])
    return np.asarray(machine.predict(kernel[np.ix_(test, train)]))


def predictions(kernels: list[Array], y: Array, train: Array, test: Array) -> Array:
    """The depth, the form and C are chosen by cross-validation among the training graphs."""
    folds = StratifiedKFold(INNER_FOLDS, shuffle=True, random_state=0).split(train, y[train])
    inner = [(train[learned], train[scored]) for learned, scored in folds]
    forms = [form for kernel in kernels for form in _forms(kernel, train)]

    def n_right(setting: tuple[Array, float]) -> int:
        return sum(int((_predicted(*setting, y, a, b) == y[b]).sum()) for a, b in inner)

    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        return _predicted(*max(itertools.product(forms, COSTS), key=n_right), y, train, test)
