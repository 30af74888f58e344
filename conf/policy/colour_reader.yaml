# Scripted, and given no true poses: finds libero_object's orange juice by its colour.
_target_: galahad.policies.scripted.colours.ColourReader
