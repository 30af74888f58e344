_target_: wanderer.Queued
