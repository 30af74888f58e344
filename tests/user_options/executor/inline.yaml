_target_: fakes.InlineExecutor
workers: 1
retries: 2
batch: 1
