"""One module for each rule. Its docstring is the summary, and `check` the rule."""
