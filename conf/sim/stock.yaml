_target_: galahad.sim.simulators.StockSimulator
