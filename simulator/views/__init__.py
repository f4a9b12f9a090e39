"""Figures and pages. Plot functions take and return Matplotlib axes."""
