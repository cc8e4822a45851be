"""Training of the PersonaChat models, and conditional training."""
