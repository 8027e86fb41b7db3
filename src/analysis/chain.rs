//! How a change gets somewhere.

use tamiz_actors::protocol::{Edge, Link};

/// A deep chain tells no more than its ends do, and every file on it would repeat it.
pub const LONGEST_CHAIN: usize = 40;

#[derive(Clone, Default)]
pub struct DependencyChain {
    /// The changed file.
    pub cause: String,
    /// The files on the way, starting next to the cause.
    pub via: Vec<String>,
    /// The definitions on the way, as `path::name`, starting with the changed one.
    pub definitions: Vec<String>,
    pub links: Vec<Link>,
}

impl From<&str> for DependencyChain {
    fn from(cause: &str) -> Self {
        Self { cause: cause.into(), ..Self::default() }
    }
}

impl DependencyChain {
    /// Goes on with a chain that starts where this one ends.
    pub fn then(&self, rest: Self) -> Self {
        let mut chain = self.clone();
        chain.via.extend(rest.via);
        chain.links.extend(rest.links);
        chain.via.drain(..chain.via.len().saturating_sub(LONGEST_CHAIN));
        chain.links.drain(..chain.links.len().saturating_sub(LONGEST_CHAIN));
        chain
    }

    pub fn to_test(&self, test: &str) -> Edge {
        let Self { cause, via, definitions, links } = self.clone();
        let via = via.into_iter().filter(|path| path != test).collect();
        Edge { via, definitions, links, ..Edge::new(test, cause) }
    }
}
