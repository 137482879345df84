"""What the proxy does, whoever asks for it."""
