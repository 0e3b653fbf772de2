"""From the cells of records to what detectors can work on."""
