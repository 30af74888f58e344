"""Rows built to the counts of a published study of 40 LIBERO tasks in three stages."""

import csv

# A letter a trial: Success, Claimed failure, failure reported as Unable, Time-out.
REVISED = {
    "spatial_04": ["SSSSSCCCTT", "SSUUUSSUTT"],
    "goal_00": ["SSSSSSSSCC", "SSSSSSSSSS"],
    "goal_05": ["CCCCCCCCCC", "CCCCCCCCCT", "SSTTTCTTTT"],
    "goal_09": ["SSSSSSSCCC", "SSSSSSSSSS"],
    "object_00": ["SSCCCCCCCC", "SSSSSSSSSS"],
    "object_04": ["SSSSSSSSCC", "SSSSSSSSSS"],
    "long_05": ["CCCCCCCCCC", "CCCCCCCCCC", "SSSSSSSSSS"],
    "long_06": ["SCCCCCCCCT", "SSSSSSSSSU"],
    "long_07": ["SSSSSSSSSC", "SSSSSSSSSS"],
}
UNCHANGED = {
    "long_03": ["UUUUUUUUTT"],
    "long_09": ["UUUUUUUUUU"],
    **{f"hard_{index}": ["SSSSSSSSSU"] for index in range(8)},
    **{f"easy_{index}": ["SSSSSSSSSS"] for index in range(21)},
}
BROKEN_ATTEMPTS = [("easy_0", 0), ("easy_0", 2), ("long_03", 3), ("long_03", 4)]
CLAIMS = {"C": True, "U": False}


def write_rows(path, tasks, broken=()):
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["task", "trial", "stage", "status", "success", "claimed_complete"])
        writer.writerows([task, trial, 0, "error", "", ""] for task, trial in broken)
        for task, stages in tasks.items():
            for stage, letters in enumerate(stages):
                for trial, letter in enumerate(letters):
                    writer.writerow([task, trial, stage, "ok", letter == "S", CLAIMS.get(letter)])
    return path


def write_study(path):
    return write_rows(path, REVISED | UNCHANGED, BROKEN_ATTEMPTS)
