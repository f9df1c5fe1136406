"""One command for each operation. These are all that an entry point calls."""
