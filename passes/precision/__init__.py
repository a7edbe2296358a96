"""The passes that change element types: auto-cast, and conversion to 16 bits."""
