"""Task sequences: drawing the sets, and measuring their properties."""
