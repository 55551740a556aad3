"""PostgreSQL and MySQL."""
