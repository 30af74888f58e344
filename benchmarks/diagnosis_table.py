"""Plant faults around a sound policy, diagnose each, and print a table of the results.

    python -m benchmarks.diagnosis_table FOLDER policy=colour_reader 'task.names=[orange_juice]'

A row that FOLDER already holds is not run again.
"""

import argparse
import json
from pathlib import Path

import galahad
from benchmarks.planted_faults import FAULTS, Planted
from galahad.config.compose import compose
from galahad.config.options import build
from galahad.diagnosis.result import RECORD
from galahad.run.loading import prepare_policy

SINGLES = (
    *("mirrored", "rotated", "swapped", "bgr", "w_first"),
    *("inverted", "zero_to_one", "metres", "absolute", "lower_case"),
)
PAIRS = (
    *("upside_down+inverted", "mirrored+metres", "bgr+swapped"),
    *("w_first+zero_to_one", "rotated+bgr"),
)
ROWS = ("none", "quaternion", *SINGLES, *PAIRS)


def table_row(faults, record):
    def rate(name):
        found = record[name] or {"errors": 0, "n": 0}
        parts = [f"{found['k']}/{found['n']}"] if found["n"] else []
        return ", ".join(parts + [f"{found['errors']} errors"] * bool(found["errors"]))

    fault = ", and ".join(FAULTS[each] for each in faults) or "has no fault"
    nothing = "nothing: sound" if record["sound"] else "nothing: not sound"
    proposed = f"`{' '.join(record['overrides'])}`" if record["overrides"] else nothing
    return f"| {fault} | {proposed} | {rate('before')} | {rate('after')} | {record['queries']} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--rows", nargs="+", default=ROWS, help="such as: none bgr+metres")
    parser.add_argument("--config-dir", action="append", default=[])
    args = parser.parse_args()
    config = compose(args.overrides, args.config_dir)
    policy, serving = prepare_policy(config, build(config.env, "env"))
    overrides = [each for each in args.overrides if not each.lstrip("+").startswith("policy")]
    overrides = [f"env={config.choices['env']}", *overrides]
    lines = ["| the wrapped policy | proposed | before | after | queries |", "|---" * 5 + "|"]
    for row in args.rows:
        faults, out = [each for each in row.split("+") if each != "none"], args.folder / row
        if not (out / RECORD).exists():
            planted = Planted(policy, faults, serving.chunk_size)
            galahad.diagnose(planted, overrides, out, config_dirs=args.config_dir)
        lines.append(table_row(faults, json.loads((out / RECORD).read_text())))
    print("", *lines, sep="\n")


if __name__ == "__main__":
    main()
