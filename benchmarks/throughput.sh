# Whole runs with a stand-in for a large model, and what the audit adds. About an hour.
$BIN/galahad bench --throughput --markdown
$BIN/galahad bench --audit --markdown
