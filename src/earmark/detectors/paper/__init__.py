"""The two-wire paper's GMM, supervector and SVM systems."""
