"""IAS and revisions, for runs whose policy can claim completion or whose wording was revised."""

from galahad.alignment.evidence import evidence_of
from galahad.alignment.tables import alignment_tables
from galahad.analysis.results import GroupedResults
from galahad.analysis.table import Table


def tables(results: GroupedResults) -> list[Table]:
    manifests = [run.manifest for run in results.runs]
    if not any(each.traits.can_claim or each.revisions for each in manifests):
        return []
    return alignment_tables(evidence_of(results))
