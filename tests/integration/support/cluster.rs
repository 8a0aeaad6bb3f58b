//! A throwaway Kubernetes API server on loopback.
