_target_: wanderer.Wanderer
