"""The suite with which asv follows tmkit's speed, memory and error from commit to commit.

    make asv                                # measure the tip of main, in about five minutes
    make asv ARGS="continuous main HEAD"    # compare two commits; fails if one figure is 10% worse
    make asv ARGS="run main~20..main --steps 5 --bench Predict"
    make asv ARGS=publish                   # write the charts to asv_bench/.asv/html
    make asv ARGS=preview                   # serve them

asv builds each commit in an environment of its own, so uncommitted changes to tmkit do not count.
Results stay in `asv_bench/.asv`. Keep the computer idle: on a shared one, small changes drown.

| Module | Measures |
|---|---|
| `machines` | Epochs, prediction and latency, for each of the `workloads` on each backend |
| `processor` | The same by the number of threads, and by SIMD level |
| `shapes` | Shapes for which the cpu backend has paths of their own |
| `estimators`, `startup` | A classifier on a raw table; the command, model files and imports |
| `instructions` | The estimated work of a GPU, which needs Triton but no card |

The data is generated, and peak memory is the whole process's. `reference` runs at a smaller size,
so its figures do not compare with the others'. `triton` is skipped without a GPU, and has never run
on one; `TMKIT_BENCH_GPU=1 make asv` installs torch and Triton with the next commit that asv builds.

The suite runs on past commits, so all but `instructions` use only the public API. After a change to
what is measured, raise `VERSION` in `workloads`. `pytest tests/benchmarks/test_asv.py` runs each
benchmark once at a tiny size.
"""
