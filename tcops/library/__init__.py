"""The rolling library of evolved perturbations."""
