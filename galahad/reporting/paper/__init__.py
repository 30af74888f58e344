"""The parts of a paper: LaTeX tables, figures for one column, and a methods paragraph."""
