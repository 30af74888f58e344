# One episode against LIBERO's stock loop.
$BIN/galahad bench --markdown "$@"
