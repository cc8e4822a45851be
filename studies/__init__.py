"""The site: studies, the participant's path and the researcher's console."""
