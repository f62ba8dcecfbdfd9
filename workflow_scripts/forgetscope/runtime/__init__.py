"""Running a script: its request, checkpoints, provenance, device, random streams and plug-ins."""
