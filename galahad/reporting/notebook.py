"""The answer that ends a run, as HTML for a notebook's cell."""

from jinja2 import Environment

from galahad.analysis.drops import legend
from galahad.analysis.groups import flagged
from galahad.analysis.summary import Summary
from galahad.records.words import DEEDS
from galahad.reporting.screen import CONTROLS, FIGURES, figures_of, under_rate, warnings_and_notes
from galahad.reporting.text import to_text

MAX_ROWS = 30
MAX_SENTENCES = 10

# The two classes keep MathJax from reading dollar signs in a user's text as a formula.
TEMPLATE = """\
<div class="tex2jax_ignore mathjax_ignore">
<p>
{% for when, sentence in told %}{{ when }}: "{{ sentence }}"<br>{% endfor %}
{{ among }}
</p>
{% for table in methods %}<pre>{{ table }}</pre>{% endfor %}
<table>
<thead><tr>{% for name in columns %}<th>{{ name }}</th>{% endfor %}</tr></thead>
<tbody>
{% for row in rows %}
<tr>{% for each in row %}<td>{{ each }}</td>{% endfor %}</tr>
{% endfor %}
</tbody>
</table>
{% if more > 0 %}<p>And {{ more }} more, which <code>.report(out)</code> shows.</p>{% endif %}
{% for legend, grids in drops.items() %}
<p><b>{{ legend }}</b></p>
{% for grid in grids %}<pre>{{ grid }}</pre>{% endfor %}
{% endfor %}
{% for title, items in lists.items() if items %}
<p><b>{{ title }}</b></p>
<ul>
{% for item in items[:most] %}<li>{{ item }}</li>{% endfor %}
{% if items[most:] %}<li>And {{ items[most:] | length }} more.</li>{% endif %}
</ul>
{% endfor %}
</div>
"""


def report_html(summary: Summary) -> str:
    conditions = (*summary.conditions, *summary.controls)
    groups = [group for each in conditions for group in each.groups if group.kind != "control"]
    rows = [
        [
            flagged(group.policy_name, group.flags),
            group.condition_name + (" (control)" if group.is_control else ""),
            DEEDS[group.kind].words,
            *figures_of(group),
            "; ".join(under_rate(group, summary)),
        ]
        for group in groups[:MAX_ROWS]
    ]
    template = Environment(autoescape=True, trim_blocks=True).from_string(TEMPLATE)
    return template.render(
        told=summary.told,
        methods=[to_text(each.table) for each in summary.answer_tables],
        drops={
            legend(found): [to_text(grid) for each in found for grid in each.grids]
            for found in summary.series_by_factor
        },
        among=summary.told_among,
        columns=["policy", "condition", "how often it", *FIGURES, ""],
        rows=rows,
        more=len(groups) - MAX_ROWS,
        lists={
            "Differences": summary.differences,
            CONTROLS: list(summary.untold_controls.values()),
            "Why episodes failed": summary.causes,
            **dict([warnings_and_notes(summary)]),
        },
        most=MAX_SENTENCES,
    )
