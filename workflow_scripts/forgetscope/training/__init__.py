"""The engine that trains a block of sequences, and the record of what it measured."""
