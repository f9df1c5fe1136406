"""Users' Python code behind the steps of a diagram: how it is declared, found and called."""
