"""Whether an instruction says what the benchmark checks: IAS, revisions, review and lint."""
