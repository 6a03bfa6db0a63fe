"""Commands, buttons, the Home tab and delivery."""
