"""The glossary: plain words and a definition for every stored code and field.

The terminal, the page, plots and LaTeX take their words from here. Edit them in `records/words.py`,
and then write the manual's page again: `python -m galahad.reporting.glossary > docs/glossary.md`.
"""

from galahad.records.words import (
    DEEDS,
    FAILURES,
    FIELDS,
    FLAGS,
    IDEAS,
    LEFT_OUT,
    PROBE_TERMS,
    VALUES,
    VERDICTS,
)

SECTIONS = {
    "Ideas": IDEAS,
    "Outcomes of an episode": VERDICTS,
    "What a rate counts": DEEDS,
    "How an episode failed": FAILURES,
    "Why an episode is left out": LEFT_OUT,
    "Marks on a policy's results": FLAGS,
    "Probes": PROBE_TERMS,
    "Endings, and what the hand did": VALUES,
    "Fields of an episode": FIELDS,
}


def as_markdown() -> str:
    lines = [
        "# Glossary",
        "",
        "These are the words that galahad's reports use, each with the name under which it is",
        "stored in `episodes.jsonl`, `summary.json` and the CSV files.",
        "[Definitions](definitions.md) has the exact rules.",
        "",
        "<!-- Written by `python -m galahad.reporting.glossary`. Edit records/words.py. -->",
    ]
    for title, terms in SECTIONS.items():
        lines += ["", f"## {title}", "", "| you read | it means | in code |", "|---|---|---|"]
        lines += [f"| {t.words} | {t.definition} | `{code}` |" for code, t in terms.items()]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(as_markdown(), end="")
