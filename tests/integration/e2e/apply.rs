//! `apply` and `delete` on a real API server.
