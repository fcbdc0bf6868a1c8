"""What RViz shows: markers, and the views that frame them."""
