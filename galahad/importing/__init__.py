"""Episodes that others ran: read their files, and record them as ordinary runs."""
