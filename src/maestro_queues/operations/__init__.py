"""What operators ask and do, written once for the command line, the API and the console.

Entry points call `commands/`. `command.py` says what a command is, and the other modules do the commands' work.
"""
