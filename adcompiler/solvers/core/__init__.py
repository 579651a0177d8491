"""What every solver shares on the dynamic route, where the ledger follows the callback."""
