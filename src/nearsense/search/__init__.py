"""What proposes candidates. Splitting, fitting and scoring them is left to the pipeline."""
