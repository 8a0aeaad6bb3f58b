//! Makes commits and pushes branches without touching the working tree or the index.
