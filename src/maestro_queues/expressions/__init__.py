"""`=` and `=js:` expressions, and scripts. A diagram's text never reaches Python's `eval` or `exec`."""
