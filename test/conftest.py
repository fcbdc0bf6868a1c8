"""BLAS reads these as NumPy loads. Its idle threads spin, and would slow every test down."""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
