"""Runs the triton backend's kernels on the CPU, as they are compiled for an H100.

PTX is the assembly that Triton hands to NVIDIA's assembler. The tests run it to check bits,
addresses, barriers and races, and `study instructions` runs it to count the work.

| Module | Its job |
|---|---|
| `parser` | Turns PTX into a table of instructions |
| `runner` | Runs one launch, with `runner.c` |
| `device` | Compiles each launch of a machine, and runs it |
"""
