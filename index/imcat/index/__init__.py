"""A trained model at rest and in use: its folder, its FAISS indexes, ranking and explanation."""
