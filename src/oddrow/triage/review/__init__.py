"""What the review page shows and does, without the web: a scored table, its lists, and the work behind it."""
