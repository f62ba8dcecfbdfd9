"""What every other folder uses: errors, files, tables, seeds, and the paths of a study."""
