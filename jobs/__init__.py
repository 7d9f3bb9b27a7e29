"""The pipeline: one module per step, called alike by the DAGs, the command line and the tests."""
