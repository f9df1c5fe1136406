"""Rows from files and diagrams, turned into items, with a report of what became of each."""
