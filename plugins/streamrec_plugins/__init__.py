"""The built-in recommenders. They use the same public API as anyone's plugin."""
