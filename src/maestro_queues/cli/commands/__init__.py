"""One module per command or group, each with a Typer `app` and a line in `main.COMMANDS`."""
