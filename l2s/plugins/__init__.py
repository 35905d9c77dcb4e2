"""What the authors of tasks use: the plain form of a task, its template and the checker."""
