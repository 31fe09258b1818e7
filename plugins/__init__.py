"""The built-in plugins, installed as `harness_plugins`. They use only the public API."""
