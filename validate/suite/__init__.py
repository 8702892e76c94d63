"""The suite: what the user asks for, read from TOML."""
