"""Files to typed rows: containers, layout, column roles and values."""
