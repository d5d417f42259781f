"""Non-statistical utilities: files, text, threads and compilation."""
