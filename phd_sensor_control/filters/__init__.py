"""Multi-target filters, and the tracker that runs them on scans."""
