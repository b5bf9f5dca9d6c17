"""From the integer model to a C library, and what that code costs."""
