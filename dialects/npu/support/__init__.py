"""What every other part needs: errors, limits, locations and text."""
