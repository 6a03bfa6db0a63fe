"""The dashboard as text, pictures and files."""
