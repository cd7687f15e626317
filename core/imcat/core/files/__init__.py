"""Reading users' files, and writing tables for them."""
