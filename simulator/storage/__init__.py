"""A run's tables once they exist: `Run`, and the folder that keeps them."""
