"""Workers that read derived text."""
