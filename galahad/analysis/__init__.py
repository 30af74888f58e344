"""From records to numbers: pooling, pairing and statistics. It writes nothing."""
