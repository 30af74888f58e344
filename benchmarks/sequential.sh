# The error rates and savings of `until`, by simulation. ARGS=--help lists the real data and the peer.
$BIN/python -m benchmarks.sequential "$@"
