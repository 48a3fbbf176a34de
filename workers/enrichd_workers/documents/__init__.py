"""Workers for documents: their type, concept, text and pictures."""
