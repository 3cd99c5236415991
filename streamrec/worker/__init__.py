"""One worker: the Faust app and its agents, its lifecycle, and HTTP."""
