_target_: wanderer.Mortal
