//! High-dimensional inference by approximate message passing.
