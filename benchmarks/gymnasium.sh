# A vector env of ours against as many stock LIBERO envs, resets included. About three minutes.
OPENBLAS_NUM_THREADS=1 $BIN/python -m benchmarks.vector_env "$@"
