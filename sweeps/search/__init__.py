"""What to run next, decided from the record alone: Optuna proposes and ASHA promotes."""
