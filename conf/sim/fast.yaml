# The same episodes as `stock`, bit for bit, without the work that nothing reads.
_target_: galahad.sim.simulators.FastSimulator
