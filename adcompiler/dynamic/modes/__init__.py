"""The ledgers of forward and reverse mode, and how values enter and leave them."""
