"""Views of a Result: terminal, plots, HTML and CSV."""
