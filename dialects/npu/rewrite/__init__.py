"""The tools with which a pattern finds ops and changes them."""
