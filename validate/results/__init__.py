"""What a run found: the one record that every output renders."""
