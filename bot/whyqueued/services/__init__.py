"""What the product does, whichever way it is asked."""
