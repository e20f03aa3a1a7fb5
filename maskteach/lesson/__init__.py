"""Lessons as data: schema, files, expressions and static checks."""
