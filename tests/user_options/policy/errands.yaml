_target_: errands.Errands
plans: {}
lag: 0  # Steps for which it carries on after "stop".
pause: null  # Steps after which it starts again.
drops: false
miss: 0.0  # Metres by which it puts a thing back in the wrong place.
