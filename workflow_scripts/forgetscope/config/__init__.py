"""The schema of a config, the built-in studies, and their resolution into cells."""
