"""A streaming music recommender on Apache Kafka.

The public names are listed in `__init__.pyi`. They load on first use, so that a client or
`--help` never waits for the engine.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
