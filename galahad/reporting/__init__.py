"""From numbers to the terminal, the page, plots, Markdown, CSV and LaTeX."""
