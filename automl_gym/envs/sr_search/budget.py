"""How many distinct architectures a search may evaluate."""

DEFAULT_BUDGET = 200
MAX_BUDGET = 1_000_000
