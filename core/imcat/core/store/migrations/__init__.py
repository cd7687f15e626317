"""Migrations: one numbered file in `versions` for each format of the database."""
