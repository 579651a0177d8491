"""The ledger, the typed programs that it runs, and how it refuses."""
