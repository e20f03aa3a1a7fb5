"""Playing episodes under a teacher, measuring them and drawing them."""
