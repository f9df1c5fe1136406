"""One module per command or group, each with a Typer `app`.

Every module is imported for `--help`, so each imports what does the work inside its functions.
"""
