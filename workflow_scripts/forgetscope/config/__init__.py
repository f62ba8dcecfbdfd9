"""The schema of a config; the tables of methods, sets and figures; and resolving a study."""
