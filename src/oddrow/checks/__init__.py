"""Evidence from single cells, which is added to every method's score."""
