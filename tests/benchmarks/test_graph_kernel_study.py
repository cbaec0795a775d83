"""The comparison with a Weisfeiler-Lehman kernel."""

import networkx as nx

from asv_bench.studies.graph_kernel import kernel


def test_the_kernel_counts_subtrees():
    graphs = [nx.path_graph(3), nx.cycle_graph(3)]
    for graph in graphs:
        nx.set_node_attributes(graph, "A", "label")
    # Three nodes each; then two ends and a middle, against three middles.
    first, second, *_ = kernel.subtree_kernels(graphs, edge_labels=False)
    assert first.tolist() == [[9, 9], [9, 9]]
    assert (second - first).tolist() == [[5, 3], [3, 9]]
