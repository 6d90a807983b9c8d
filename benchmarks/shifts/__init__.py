"""Many real shifts, natural and hard, on which `auto` and the scores are judged beside their peers."""
