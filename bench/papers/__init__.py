"""Both papers' experiments. Run `python -m bench.papers --help`."""
