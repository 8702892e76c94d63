"""Statistics on plain arrays: nothing here knows of models or suites."""
