"""What the passes that place casts share."""
