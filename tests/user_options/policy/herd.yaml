_target_: wanderer.Herd
