"""Small files of the shapes that `galahad import` reads."""

import galahad
from tests.command import USER_OPTIONS

MILK = "pick_up_the_milk_and_place_it_in_the_basket"
SOUP = "pick_up_the_alphabet_soup_and_place_it_in_the_basket"
HEADER = "suite,task,trial,success"


def table(folder, *rows, header=HEADER, name="theirs.csv"):
    path = folder / name
    path.write_text("\n".join([header, *rows]) + "\n", encoding="utf-8")
    return path


def imported(file, out, *overrides, **options):
    """In the fake world, on inline workers."""
    arguments = ["sim=fake", "executor=inline", "audit=none", *overrides]
    return galahad.import_episodes(
        file, out, arguments, config_dirs=[USER_OPTIONS], quiet=True, **options
    )
