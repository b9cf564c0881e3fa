"""Agents that read pixels, and speakers trained through their listeners."""
