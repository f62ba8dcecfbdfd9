# For an environment with the extra `dev`. docs/development.md has more.
.PHONY: test fast lint format golden

test:
	pytest

fast:
	pytest -m "not slow"

lint:
	ruff check .
	ruff format --check .
	snakefmt --check Snakefile rules
	snakemake --lint
	lint-imports
	mypy

format:
	ruff check --fix-only .
	ruff format .
	snakefmt Snakefile rules

golden:
	PYTHONPATH=tests python tests/releases/test_golden.py
