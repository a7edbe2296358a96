"""What is known about values before they are computed."""
