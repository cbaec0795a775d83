import os

# Set before NumPy is imported. Tests run side by side, and idle BLAS threads would spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
