"""`policy=lerobot`. Only `policy` and `objects` can be imported without the extra."""
