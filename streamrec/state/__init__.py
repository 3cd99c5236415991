"""What the engine knows: listeners, the catalogue, popularity, contexts and analyses."""
