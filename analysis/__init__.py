"""What is worked out about a graph without changing it."""
