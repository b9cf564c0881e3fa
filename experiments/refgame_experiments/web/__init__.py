"""What the report and the play page share: their look, their pictures and a sample of rounds."""
