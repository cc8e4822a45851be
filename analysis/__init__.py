"""Tables of ratings and votes in; tables and figures out."""
