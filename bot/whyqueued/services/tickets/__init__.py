"""One ticket for each wait, whoever clicks and whatever fails."""
