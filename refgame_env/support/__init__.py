"""What any part may need: the cache, progress bars, devices and errors."""
