"""Pictures from the camera's own frames and the events between them, with no network."""
