"""A result as a folder of CSV, LaTeX, figures and one self-contained page."""
