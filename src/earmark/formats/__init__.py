"""Reading and writing files: RTTM, tables, call logs, transcripts, corpus formats and earmark's model files."""
