"""What a thread, an owner and a preview are, and the rules between them. No I/O."""
