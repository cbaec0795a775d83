"""A trained model as a C file, an ONNX graph or an SQL query, which gives exactly its votes."""

from tmkit.export._api import to_c, to_onnx, to_sql

__all__ = ["to_c", "to_onnx", "to_sql"]
