"""Tables and plots, in the formats that a paper needs."""
