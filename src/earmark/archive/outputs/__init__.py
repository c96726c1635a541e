"""What is written from an archive: the CSV and RTTM files, the report, and corpora."""
