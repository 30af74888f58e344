"""Show a summary: in the terminal, a notebook, the page, plots, Markdown, CSV and LaTeX."""
