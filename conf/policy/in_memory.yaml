# An object that is given to `galahad.evaluate`. The command can't run it.
_target_: galahad.policies.in_memory.InMemory
name: null
