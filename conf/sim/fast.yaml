_target_: galahad.sim.simulators.FastSimulator
