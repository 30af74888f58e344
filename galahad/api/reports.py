"""Make a report, with the tables of the judges and of alignment, which the core doesn't know."""

from galahad.alignment.sources import claims_of
from galahad.alignment.tables import alignment_tables
from galahad.analysis.results import GroupedResults
from galahad.analysis.table import Table
from galahad.reporting.report import Report
from galahad.verifiers.tables import verifier_tables, verifier_warnings


def make_report(results: GroupedResults, cell: str | None = None) -> Report:
    """`cell` is as `galahad report --case` takes it."""
    tables = {"alignment": claim_tables, "verifiers": verifier_tables}
    return Report(results, cell, tables, [verifier_warnings])


def claim_tables(results: GroupedResults) -> list[Table]:
    """IAS and revisions, for runs whose policy can claim completion or whose words were revised."""
    manifests = [run.manifest for run in results.runs]
    if not any(each.traits.can_claim or each.revisions for each in manifests):
        return []
    return alignment_tables(claims_of(results))
