"""Views of a stored result: terminal, plots, HTML, CSV and `--json`. Each is drawn from the result alone."""
