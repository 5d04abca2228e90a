"""What the rows share: a scratch world, its processes, and the stand-ins."""
