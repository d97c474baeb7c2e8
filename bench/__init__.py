"""The speed table. See `python3 -m bench --help`."""
