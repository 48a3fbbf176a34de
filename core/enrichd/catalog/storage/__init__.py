"""The database beneath the catalog: connections, dialects, the schema and plain row types."""
