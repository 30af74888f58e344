_target_: galahad.policies.normalizers.NormStats
path: null  # A JSON file, or the folder or hub name with norm_stats.json; null is policy.path.
tag: null  # Which of the file's sets, such as libero. A data set's meta/stats.json has none.
