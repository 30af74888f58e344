from galahad.records.pin import as_text, pin_of


def pin_text(folder):
    """A folder's pin with its settings as they were given, paths and hosts included."""
    return as_text(pin_of(folder).model_dump(mode="json"))
