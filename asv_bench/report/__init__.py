"""The tables and pictures of docs/reference/benchmarks.md, all made from `asv_bench/records`.

`page` lists the blocks of that page, and writes them. `scores` and `costs` make those of the
studies, and `protocol.report` those of the comparison of speed.
"""
