//! The graph of files: imports, paths and programs.

pub mod assets;
pub mod file_graph;
pub mod graph;
pub mod literals;
pub mod lockfile;
mod mentions;
mod node;
pub mod scripts;
pub mod tools;
mod users;
pub mod walk;

pub use mentions::Literal;
pub use node::{Import, Label, Node, NodeSet};
pub use users::ANY_PROGRAM;
