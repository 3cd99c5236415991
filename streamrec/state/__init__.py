"""What the engine knows: listeners, the catalogue, popularity, and how they are saved."""
