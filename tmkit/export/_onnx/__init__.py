"""Writes a description as an ONNX graph of standard operators."""

import json
from typing import Any

import numpy as np
import onnx
from onnx import helper

import tmkit
from tmkit.export._description import (
    Description,
    ManyLabels,
    OneClass,
    Outcome,
    Quantities,
    Quantity,
)
from tmkit.export._onnx.graph import ROWS, Graph, element_type
from tmkit.export._onnx.inputs import add_bits
from tmkit.export._onnx.votes import add_votes

_PREDICTION, _VOTES = "prediction", "votes"
_OPSET, _OPSET_WITH_PATTERNS = 18, 20


def onnx_model(description: Description) -> onnx.ModelProto:
    graph, outcome = Graph([_PREDICTION, _VOTES]), description.outcome
    bits = add_bits(graph, description.input)
    graph("Identity", add_votes(graph, bits, description.clauses, description.sites), name=_VOTES)
    prediction, dtype = _add_prediction(graph, outcome)
    graph("Identity", prediction, name=_PREDICTION)

    by_output: list[str | int] = [ROWS, description.clauses.n_outputs]
    shape = by_output if isinstance(outcome, ManyLabels | Quantities) else by_output[:1]
    outputs = [
        helper.make_tensor_value_info(_PREDICTION, element_type(dtype), shape),
        helper.make_tensor_value_info(_VOTES, onnx.TensorProto.INT64, by_output),
    ]
    has_patterns = any(node.op_type == "RegexFullMatch" for node in graph.nodes)
    opsets = [helper.make_opsetid("", _OPSET_WITH_PATTERNS if has_patterns else _OPSET)]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "tsetlin_machine", graph.inputs, outputs, graph.constants),
        opset_imports=opsets,
        # The default is the newest, which runtimes that know these operators may still refuse.
        ir_version=helper.find_min_ir_version_for(opsets),
        producer_name="tmkit",
        producer_version=tmkit.__version__,
    )
    if not isinstance(outcome, Quantity):
        helper.set_model_props(model, {"labels": json.dumps(outcome.labels)})
    return model


def _add_prediction(graph: Graph, outcome: Outcome) -> tuple[str, Any]:
    match outcome:
        case OneClass(labels, limits):
            votes = _VOTES
            if limits:
                votes = graph("Where", graph("Less", votes, limits[0]), limits[0], votes)
                votes = graph("Where", graph("Greater", votes, limits[1]), limits[1], votes)
            best = graph("ArgMax", votes, axis=1, keepdims=0)
            if isinstance(labels[0], str):
                return graph("Gather", graph.strings(labels), best), object
            return graph("Gather", labels, best), np.array(labels).dtype
        case ManyLabels():
            return graph("Greater", _VOTES, 0), np.bool_
        case Quantity(low, high, margin, clamp):
            votes = graph("Squeeze", _VOTES, [1])
            return _in_units(graph, votes, low, high, margin, clamp), np.float64
        case Quantities(_, lows, highs, margin, clamp):
            return _in_units(graph, _VOTES, lows, highs, margin, clamp), np.float64


def _in_units(graph: Graph, votes: str, low: Any, high: Any, margin: float, clamp: bool) -> str:
    if clamp:
        votes = graph("Where", graph("Less", votes, 0), 0, votes)
    votes = graph.cast(votes, np.float64)
    # onnxruntime drops a step whose constant is 0 or 1 once it is rounded to float32.
    rows = graph("Shape", votes)
    top, width, start = (graph("Expand", n, rows) for n in (margin, high - low, low))
    share = graph("Div", graph("Min", votes, top), top)
    return graph("Min", graph("Add", graph("Mul", share, width), start), high)
