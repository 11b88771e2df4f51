"""The parts of a bundle's report, the data check and the study. Each page is one file that loads nothing."""
