"""Train one network on two sets of demonstrations, or measure both. Run it again to resume."""

import argparse
import sys
from pathlib import Path

from galahad import terminal
from galahad.errors import INTERRUPTED, GalahadError
from galahad.reporting.formats import to_markdown
from galahad.reporting.text import to_text
from study.design import DESIGNS
from study.steps import Study
from study.tables import tables


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m study", description=__doc__)
    parser.add_argument(
        "step",
        choices=("train", "measure"),
        help="train writes checkpoints to OUT/networks; measure writes OUT/tables.md",
    )
    parser.add_argument(
        "--design",
        choices=DESIGNS,
        default="full",
        help="full (the default) measures on the held-out rows; development trains alike, and "
        "measures less, on other rows; tiny only shows that every step works",
    )
    parser.add_argument("--networks", type=Path, help="to measure; default: the shipped ones")
    parser.add_argument("--out", type=Path, help="default: outputs/study/STEP-DESIGN")
    parser.add_argument("--workers", type=int, default=2, help="at about 4 GB each (default: 2)")
    args = parser.parse_args()
    folder = args.out or Path(f"outputs/study/{args.step}-{args.design}")
    study = Study(DESIGNS[args.design], folder, args.workers)

    if args.step == "train":
        study.train()
        terminal.stdout.print(f"Next: python -m study measure --networks {folder / 'networks'}")
        return
    study.measure(args.networks)
    made = tables(folder)
    (folder / "tables.md").write_text("\n\n".join(map(to_markdown, made)) + "\n")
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
