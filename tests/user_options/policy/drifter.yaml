_target_: my_policies.Drifter
speed: 0.3
trouble: null
after: 0
flag: null
seeded: true
has_memory: true
api_key: null
