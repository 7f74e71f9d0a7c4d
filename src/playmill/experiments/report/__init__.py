"""What a report says: curves, diagnoses and fresh play."""
