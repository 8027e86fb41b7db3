//! The results that only one command has, as text.

pub mod check;
pub mod doctor;
pub mod explain;
pub mod stats;
