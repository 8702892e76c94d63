import os

# The oracles solve thousands of tiny systems. On a busy machine, OpenBLAS's threads make that ten times slower.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
