"""Lab exercises for a class: their definitions, a student's folder, and the grading of hand-ins."""
