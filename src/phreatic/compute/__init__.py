"""What both problems train with: vector arithmetic, the cores, populations and their search."""
