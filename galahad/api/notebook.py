"""The answer that ends a run, as HTML for a notebook's cell."""

from jinja2 import Environment

from galahad.analysis.groups import flagged
from galahad.reporting import findings, sentences
from galahad.reporting.glossary import DEEDS
from galahad.reporting.report import Report
from galahad.reporting.screen import FIGURES, figures_of

MAX_ROWS = 30
MAX_SENTENCES = 10

# The two classes keep MathJax from reading dollar signs in a user's text as a formula.
TEMPLATE = """\
<div class="tex2jax_ignore mathjax_ignore">
<p>
{% for when, sentence in told %}{{ when }}: "{{ sentence }}"<br>{% endfor %}
{{ among }}
</p>
<table>
<thead><tr>{% for name in columns %}<th>{{ name }}</th>{% endfor %}</tr></thead>
<tbody>
{% for row in rows %}
<tr>{% for each in row %}<td>{{ each }}</td>{% endfor %}</tr>
{% endfor %}
</tbody>
</table>
{% if more > 0 %}<p>And {{ more }} more, which <code>.report(out)</code> shows.</p>{% endif %}
{% for title, items in lists.items() if items %}
<p><b>{{ title }}</b></p>
<ul>
{% for item in items[:most] %}<li>{{ item }}</li>{% endfor %}
{% if items[most:] %}<li>And {{ items[most:] | length }} more.</li>{% endif %}
</ul>
{% endfor %}
</div>
"""


def report_html(report: Report) -> str:
    answer = report.answer
    conditions = [each for each in (*answer.conditions, *answer.controls) if each.kind != "control"]
    lines = [line for condition in conditions for line in condition.lines]
    rows = [
        [
            flagged(line.policy, line.group.flags),
            line.condition + (" (control)" if line.is_control else ""),
            DEEDS[line.kind].words,
            *figures_of(line),
            "; ".join(findings.remarks_on(line, answer)),
        ]
        for line in lines[:MAX_ROWS]
    ]
    template = Environment(autoescape=True, trim_blocks=True).from_string(TEMPLATE)
    return template.render(
        told=sentences.instruction_lines(answer),
        among=sentences.other_instructions(answer),
        columns=["policy", "condition", "how often it", *FIGURES, ""],
        rows=rows,
        more=len(lines) - MAX_ROWS,
        lists={
            "Differences": findings.differences(answer),
            findings.CONTROLS: list(findings.controls(answer).values()),
            "Why episodes failed": findings.causes(answer),
            **dict([findings.warnings(answer)]),
        },
        most=MAX_SENTENCES,
    )
