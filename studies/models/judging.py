"""What judges are shown in comparison and annotation studies."""
