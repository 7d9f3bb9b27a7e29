"""The enricher and SASRec: one encoder, read in both directions or in one."""
