"""Find and follow an unknown number of moving targets with a range sensor."""

from pkgutil import extend_path

# The generated `msg` package is in the install space, even when this folder is imported in place.
__path__ = extend_path(__path__, __name__)
__version__ = "0.1.0"
