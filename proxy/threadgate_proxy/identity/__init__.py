"""Who is calling: where the token comes from and whether it holds."""
