_target_: wanderer.Stateless
