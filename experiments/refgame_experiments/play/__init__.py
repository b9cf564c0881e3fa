"""A local page on which a person plays, freely or in a study."""
