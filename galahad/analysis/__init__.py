"""From records to one `Summary`, which `summary.py` puts together. It writes nothing."""
