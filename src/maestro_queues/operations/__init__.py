"""What operators ask and do, written once for the command line, the API and the console.

Whatever could show a sensitive value masks it unless it is called with `reveal=True`.
"""
