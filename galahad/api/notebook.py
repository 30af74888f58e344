"""A report's headline, main tables and caveats, as HTML for a notebook's cell."""

from jinja2 import Environment

from galahad.analysis.table import one_line
from galahad.reporting.report import Report

MAX_TABLES = 2
MAX_ROWS = 30

# The two classes keep MathJax from reading dollar signs in a user's text as a formula.
TEMPLATE = """\
<div class="tex2jax_ignore mathjax_ignore">
<p>{{ report.headline }}</p>
{% for table in tables %}
<table>
<caption style="caption-side: top; text-align: left"><b>{{ table.title }}</b></caption>
<thead><tr>{% for name in table.columns %}<th>{{ name }}</th>{% endfor %}</tr></thead>
<tbody>
{% for row in table.rows %}
<tr>{% for cell in row %}<td>{{ one_line(cell) }}</td>{% endfor %}</tr>
{% endfor %}
</tbody>
</table>
{% for note in table.notes %}<p><small>{{ note }}</small></p>{% endfor %}
{% endfor %}
<ul>{% for caveat in report.caveats %}<li>{{ caveat }}</li>{% endfor %}</ul>
</div>
"""


def report_html(report: Report) -> str:
    tables = [table.head(MAX_ROWS) for table in report.tables if not table.detail][:MAX_TABLES]
    template = Environment(autoescape=True, trim_blocks=True).from_string(TEMPLATE)
    return template.render(report=report, tables=tables, one_line=one_line)
