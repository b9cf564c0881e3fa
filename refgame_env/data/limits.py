"""What a user's files may hold. Anything larger is refused before it is read."""

CANDIDATES = 256
DOMAINS = 256
ROWS = 2_000_000
TABLE_BYTES = 500_000_000
FEATURES_BYTES = 4_000_000_000
PICTURE_BYTES = 500_000_000
PICTURE_PIXELS = 89_000_000  # Pillow's own
PICTURE_ASPECT = 100  # encoders scale the short side up, and the long side with it
