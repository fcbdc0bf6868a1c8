"""CSV folders and bags, read and written."""
