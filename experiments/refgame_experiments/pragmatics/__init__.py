"""Which listener makes the better teacher of a pragmatic speaker."""
