"""The `lmb` filter and every tag, which hold each track's density as a sum of Gaussians."""
