"""The default classifier and the shipped recipes on raw images and text, beside the records."""
