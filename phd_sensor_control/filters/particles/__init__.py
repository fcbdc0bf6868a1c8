"""The `phd` and `cphd` filters, which hold the intensity as particles, as the paper does."""
