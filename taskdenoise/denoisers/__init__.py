"""The one interface that every denoiser stands behind, and the table of models and options."""
