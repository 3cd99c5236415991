"""Finding, running, containing and rebuilding plugins."""
