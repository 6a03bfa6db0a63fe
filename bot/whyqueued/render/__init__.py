"""Words and pictures, made only from what has passed the access filter."""
