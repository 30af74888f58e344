_target_: poser.Poser
finish_at: null
size: 10
