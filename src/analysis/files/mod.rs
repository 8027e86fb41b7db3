//! The graph of files: imports, paths and programs.

pub mod assets;
pub mod file_graph;
pub mod graph;
pub mod literals;
pub mod lockfile;
mod mentions;
mod node;
mod propagate;
pub mod scripts;

pub use node::{Import, Label, Node, NodeSet};
