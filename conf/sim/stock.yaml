# LIBERO's own env, reset and stepped by its own code.
_target_: galahad.sim.simulators.StockSimulator
