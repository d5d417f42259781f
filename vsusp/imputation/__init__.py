"""Multiple imputation: the imputation model, and one pooled run over all imputations."""
