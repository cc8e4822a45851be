"""From a study's record to its tables and figures."""
