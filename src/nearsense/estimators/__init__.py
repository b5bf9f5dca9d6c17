"""scikit-learn shells on the learners."""
