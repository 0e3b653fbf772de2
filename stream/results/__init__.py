"""What is made of scored records: the report and the evaluation."""
