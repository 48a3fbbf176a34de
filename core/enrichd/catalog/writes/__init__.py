"""The steps that transactions are made of. Each takes many items at once, as the task loop depends on it."""
