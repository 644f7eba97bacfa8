"""What a user has said of rows: the file that holds it, finding those rows again, and what they teach a fit."""
