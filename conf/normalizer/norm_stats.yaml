# A JSON file of statistics, as MolmoAct2, openpi, OpenVLA or a LeRobot data set saves it.
_target_: galahad.policies.normalizers.NormStats
path: null  # The file, or a folder or hub name that holds it; null is policy.path.
tag: null  # Which of the file's sets, such as libero, if it has tags or several data sets.
