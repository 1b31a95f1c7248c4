//! Epochs, loading, commits and tasks.
