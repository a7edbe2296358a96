"""What an op is made of: its base class, fields, syntax, traits and verification."""
