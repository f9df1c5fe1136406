"""What deploying a folder would do to the work in a live database."""
