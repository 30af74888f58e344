_target_: patchy.Patchy
skill: 1.0
crashes: false
