"""Speed and scalability against other programs: ``python -m validation.benchmark``."""
