"""DMN files: reading them, deciding, and what the validator can tell of a table."""
