"""What every stage shares: types, time spans, errors, progress and the seams."""
