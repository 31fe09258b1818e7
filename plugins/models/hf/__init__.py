"""The `hf` model: loads a Hugging Face checkpoint, and reads its layers and surprisal."""
