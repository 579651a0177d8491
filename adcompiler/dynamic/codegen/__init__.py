"""Print a function back as Python in which each operation goes through the ledger."""
