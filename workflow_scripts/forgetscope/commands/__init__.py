"""What the commands do, and what the workflow does before its first job."""
