"""Workers for pictures."""
