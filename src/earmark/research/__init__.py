"""Training, simulation, metrics and the papers' experiments."""
