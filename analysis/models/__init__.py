"""The calibration methods. Each turns the answers to every question into a posterior."""
