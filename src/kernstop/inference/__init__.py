"""Arrays in, results out. Depends on NumPy and SciPy alone."""
