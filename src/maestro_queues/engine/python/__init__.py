"""Running a diagram's Python. Nothing here is imported for any other diagram."""
