"""Record two sets of demonstrations, train one network on each, and evaluate both.

Run it again to resume. Everything lands in --out, and the tables in DESIGN/tables.md there.
"""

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
        "design",
        choices=DESIGNS,
        help="full evaluates on the held-out rows; development evaluates its first pair of "
        "networks on other rows; tiny only shows that every step works",
    )
    parser.add_argument("--out", type=Path, help="default: outputs/study, or outputs/study-tiny")
    parser.add_argument("--workers", type=int, default=2, help="at about 2 GB each (default: 2)")
    args = parser.parse_args()
    folder = args.out or Path("outputs/study-tiny" if args.design == "tiny" else "outputs/study")
    study = Study(DESIGNS[args.design], folder, folder / args.design, args.workers)

    for step in (study.claim, study.record, study.export, study.train, study.evaluate, study.audit):
        step()
    if study.design.probes:
        study.probe()
        study.audit()
    made = tables(study.results)
    (study.results / "tables.md").write_text("\n\n".join(map(to_markdown, made)) + "\n")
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
