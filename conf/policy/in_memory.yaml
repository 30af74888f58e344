# Stands for an object that is given to galahad.evaluate in Python. The command can't run it.
_target_: galahad.policies.in_memory.InMemory
name: null
