"""One module for each stage on the way from submitted to running."""
