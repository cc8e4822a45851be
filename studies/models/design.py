"""A study's frozen design and its amendments."""
