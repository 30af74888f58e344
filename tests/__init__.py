import os

# As in a worker, and before NumPy loads: threads in the arm's small products would only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
