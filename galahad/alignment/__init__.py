"""Whether an instruction says what the benchmark checks: IAS, review of claims, and lint."""
