"""The holdout: a share of shoppers gets plain best sellers, so that the lists' worth can be measured."""
