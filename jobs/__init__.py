"""The pipeline. The DAGs, the command line and the tests all call the same steps."""
