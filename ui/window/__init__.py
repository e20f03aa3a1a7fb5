"""The teaching window. `session` holds its state and needs no display; `app` and the panels show it."""
