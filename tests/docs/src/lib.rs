//! Runs the Rust examples in the manual, as doc tests.

#![cfg_attr(doctest, doc = include_str!("../../../CONTRIBUTING.md"))]
#![cfg_attr(doctest, doc = include_str!("../../../docs/daemon.md"))]
#![cfg_attr(doctest, doc = include_str!("../../../docs/teams.md"))]
