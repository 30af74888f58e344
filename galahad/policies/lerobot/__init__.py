"""`policy=lerobot`. Only `policy`, `folders` and `objects` can be imported without the extra."""
