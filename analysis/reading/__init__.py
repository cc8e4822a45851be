"""Files as people save them in; checked tidy tables out."""
