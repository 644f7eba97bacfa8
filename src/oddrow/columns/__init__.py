"""What each column is, and its cells as features. One codec for each role; `roles` lists them."""
