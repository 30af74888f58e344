_target_: fakes.FakeSimulator
