//! `render`, with the built-in renderer.
