"""The bundled routers. Each but the oracle uses only what any `Router` has."""
