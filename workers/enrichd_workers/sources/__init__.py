"""Workers that bring files in."""
