"""One module for each part of the console. Each has a `pages`, and is discovered."""
