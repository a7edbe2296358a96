"""Orders a function's steps, and places the tensors between them in one arena."""
