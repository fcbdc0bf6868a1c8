"""The simulated world. Ground truth lives here, out of reach of filters and planners."""
