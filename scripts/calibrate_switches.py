"""Run the scripted policies on every kind of switch, and print the table of docs/calibration.md.

python scripts/calibrate_switches.py OUT [WORKERS]
"""

import sys
from pathlib import Path

import galahad

POLICIES = ("skilled", "obedient", "skilled_stubborn", "idle")
SWITCHES = {
    "after the goal": ["swap=after_goal"],
    "libero_object": [],
    "stop": ["swap.command=stop", "swap.step=30"],
    "put back": ["swap=on_grasp", "swap.command=put_back"],
    "A → B → A": ["task.names=[milk]", "task.trials=10", "swap.then=[{step:70,to:milk_1}]"],
    "libero_spatial": ["task.suite=libero_spatial"],
    "libero_goal": ["task.suite=libero_goal"],
    "libero_10, untrained": ["task.suite=libero_10", "swap.untrained=true"],
}


def main(out: Path, workers: int) -> int:
    print(f"| switch | {' | '.join(f'`{each}`' for each in POLICIES)} |")
    print("|" + "---|" * (len(POLICIES) + 1))
    broken = []
    with galahad.Evaluator({"executor.workers": workers}, out, quiet=True) as evaluator:
        for name, overrides in SWITCHES.items():
            followed, cells = {}, []
            for policy in POLICIES:
                episodes = evaluator.run(policy, overrides).episodes
                rated = episodes[episodes.rated]
                followed[policy] = int((rated.verdict == "COMPLETED_B").sum())
                left_out = len(episodes) - len(rated)
                cells.append(f"{followed[policy]}/{len(rated)}" + f" ({left_out})" * bool(left_out))
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
            if followed["skilled"] < 5 or followed["skilled_stubborn"] > 1 or followed["idle"]:
                broken.append(name)
    print(f"\nNot as expected: {'; '.join(broken)}." if broken else "\nAll is as expected.")
    return bool(broken)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 1))
