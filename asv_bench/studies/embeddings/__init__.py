"""Word embeddings from IMDb reviews, beside tmu and word2vec."""
