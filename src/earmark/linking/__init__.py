"""From sides to speakers."""
