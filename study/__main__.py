"""Record two sets of demonstrations, train one network on each, and measure both.

Run it again to resume. The checkpoints land in networks/ of --out, and the tables in
DESIGN/tables.md there.
"""

import argparse
import sys
from pathlib import Path

from galahad import terminal
from galahad.errors import INTERRUPTED, GalahadError
from galahad.policies.tiny_vla.policy import WEIGHTS
from galahad.reporting.formats import to_markdown
from galahad.reporting.text import to_text
from study.design import DESIGNS
from study.steps import Study
from study.tables import tables


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m study", description=__doc__)
    parser.add_argument(
        "design",
        choices=DESIGNS,
        help="full measures on the held-out rows; development trains alike, and measures less, "
        "on other rows; tiny only shows that every step works",
    )
    half = parser.add_mutually_exclusive_group()
    half.add_argument("--train-only", action="store_true", help="measure nothing")
    half.add_argument(
        "--shipped", action="store_true", help="train nothing, and measure the shipped networks"
    )
    parser.add_argument("--out", type=Path, help="default: outputs/study, or outputs/study-tiny")
    parser.add_argument("--workers", type=int, default=2, help="at about 2 GB each (default: 2)")
    args = parser.parse_args()
    folder = args.out or Path("outputs/study-tiny" if args.design == "tiny" else "outputs/study")
    study = Study(DESIGNS[args.design], args.workers)

    networks = WEIGHTS if args.shipped else study.train(folder)
    if args.train_only:
        terminal.stdout.print(f"Try: galahad policy=tiny_vla policy.path={networks}/deconfounded")
        return
    results = folder / (f"{args.design}-shipped" if args.shipped else args.design)
    study.measure(networks, results)
    made = tables(results)
    (results / "tables.md").write_text("\n\n".join(map(to_markdown, made)) + "\n")
    for table in made:
        terminal.stdout.print("\n" + to_text(table, terminal.stdout.width))


if __name__ == "__main__":
    try:
        main()
    except GalahadError as error:
        terminal.print_error(error)
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
