"""Tables of how the episodes were run and scored: settings, contracts, versions and rules."""

from collections import defaultdict
from collections.abc import Callable, Collection

from galahad.analysis.groups import flagged
from galahad.analysis.results import GroupedResults
from galahad.analysis.settings import Settings, flatten
from galahad.analysis.table import Cell, Table, Worded, plain
from galahad.records.migration import (
    RESCORING_ADVICE,
    RESCORING_TITLE,
    contract_values,
    needs_rescoring,
)
from galahad.records.schema import Manifest


def provenance_tables(results: GroupedResults) -> list[Table]:
    return [
        _table(results, "contracts", "Contracts", _contract),
        _table(results, "serving", "Policies and how they were served", _serving),
        _table(results, "versions", "Versions", _versions),
    ]


def _contract(manifest: Manifest, suite: str) -> Settings:
    contract = manifest.contract_on(suite)
    sources = flatten(contract.get("sources"))
    values = {
        key: value if sources.get(key, "contract") == "contract" else f"{value} ({sources[key]})"
        for key, value in flatten(contract_values(manifest, suite)).items()
    }
    if manifest.is_imported:
        return {"name": str(contract.get("name"))} | values
    return flatten({"name": contract.get("name"), "hash": contract.get("hash")}) | values


def _serving(manifest: Manifest, _suite: str) -> Settings:
    if manifest.is_imported:
        source = manifest.config["policy"]
        return flatten(
            {"imported from": {key: source[key] for key in ("file", "sha256", "format")}}
        )
    config_groups = {
        config_group: manifest.config.get(config_group) for config_group in ("policy", "normalizer")
    }
    return flatten(config_groups | {"serving": manifest.serving})


def _versions(manifest: Manifest, _suite: str) -> Settings:
    if manifest.is_imported:  # Theirs are unknown.
        replayed = manifest.versions if manifest.contract.get("values") else {}
        return {name: f"{version} (of our replay)" for name, version in replayed.items()}
    return manifest.versions | {"GL backend": manifest.gl_backend}


def _table(
    results: GroupedResults, name: str, title: str, read: Callable[[Manifest, str], Settings]
) -> Table:
    """Each value once, with the groups that have it."""
    holders: dict[str, dict[str, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
    for group in results.overview:
        for run in group.runs:
            for key, value in read(run.manifest, group.plan.suite).items():
                holders[key][value][_marked(group.worded, group.is_imported)] = None
    kinds = {group.is_imported for group in results.overview}
    # Where only some are imported, "all" would hide which.
    everyone = len(results.overview) if len(kinds) == 1 else None
    rows: list[list[Cell]] = [
        [key, value, _marked("all", True in kinds) if len(labels) == everyone else _joined(labels)]
        for key, values in holders.items()
        for value, labels in values.items()
    ]
    return Table(name, title, ["setting", "value", "arms"], rows, detail=True)


def _joined(labels: Collection[str]) -> Worded:
    return Worded("; ".join(labels), "; ".join(map(plain, labels)))


def _marked(label: str, is_imported: bool) -> Worded:
    return flagged(label, ["imported"] * is_imported)


def former_rules(results: GroupedResults) -> list[Table]:
    """Credits of formats 1 and 2 that their rows alone can't bear out under today's rules."""
    counts = ((group, sum(map(needs_rescoring, group.rows))) for group in results.overview)
    rows: list[list[Cell]] = [[group.title, count] for group, count in counts if count]
    table = Table("former_rules", RESCORING_TITLE, ["policy", "episodes"], rows, [RESCORING_ADVICE])
    return [table] if rows else []
