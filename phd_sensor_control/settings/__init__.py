"""Every setting, declared once with its default, unit, bounds and description."""
