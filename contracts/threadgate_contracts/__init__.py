"""What the plugin and the proxy agree on. Nothing here does I/O."""
