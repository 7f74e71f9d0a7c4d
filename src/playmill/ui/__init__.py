"""What users look at: results as text, the training dashboard, the HTML report and the viewer."""
