//! Parsers for the files that tools write. They know no adapter.

pub mod console;
pub mod coverage;
pub mod excerpt;
pub mod junit;
pub mod reports;
pub mod results;
pub mod shell;
pub mod values;
pub mod xml;
