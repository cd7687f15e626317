"""Reading the files that users hand us."""
