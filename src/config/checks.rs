//! The `[checks]` tables: which signals are enabled, and their budgets.

use anyhow::{Result, ensure};
use serde::Deserialize;
use tamiz_actors::internal::Patterns;
use tamiz_actors::protocol::Signal;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Checks {
    pub test: Option<Test>,
    pub coverage: Option<Coverage>,
    pub size: Option<Size>,
    pub complexity: Option<Complexity>,
    pub deps: Option<Deps>,
    pub mutation: Option<Mutation>,
}

/// Each table also says what its signal applies to. serde cannot flatten a struct into one that refuses unknown keys.
macro_rules! table {
    ($name:ident { $($field:ident: $kind:ty),* }) => {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $(pub $field: $kind,)*
            adapters: Option<Vec<String>>,
            #[serde(default)]
            exclude: Patterns,
        }

        impl $name {
            fn scope(&self) -> Scope<'_> {
                Scope { adapters: self.adapters.as_deref(), exclude: &self.exclude }
            }
        }
    };
}

table!(Test {});
table!(Coverage { lines: Option<Percent>, branches: Option<Percent>, changed_lines: Option<Percent> });
table!(Size { max_lines: u64, warn_lines: Option<u64> });
table!(Complexity { max: u64, warn: Option<u64> });
table!(Deps { forbid: Vec<Forbidden> });
table!(Mutation { caught: Percent });

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Forbidden {
    pub from: Patterns,
    pub to: Patterns,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub struct Percent(pub f64);

impl TryFrom<f64> for Percent {
    type Error = String;

    fn try_from(value: f64) -> Result<Self, String> {
        (0.0..=100.0)
            .contains(&value)
            .then_some(Self(value))
            .ok_or_else(|| format!("{value} is not a percentage from 0 to 100"))
    }
}

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub adapters: Option<&'a [String]>,
    pub exclude: &'a Patterns,
}

impl Checks {
    pub fn enabled(&self) -> Vec<(Signal, Scope<'_>)> {
        let tables = [
            (Signal::Test, self.test.as_ref().map(Test::scope)),
            (Signal::Coverage, self.coverage.as_ref().map(Coverage::scope)),
            (Signal::Size, self.size.as_ref().map(Size::scope)),
            (Signal::Complexity, self.complexity.as_ref().map(Complexity::scope)),
            (Signal::Deps, self.deps.as_ref().map(Deps::scope)),
            (Signal::Mutation, self.mutation.as_ref().map(Mutation::scope)),
        ];
        tables.into_iter().filter_map(|(signal, scope)| Some((signal, scope?))).collect()
    }

    pub(super) fn validate(&self) -> Result<()> {
        let has_budget = |table: &Coverage| table.lines.or(table.branches).or(table.changed_lines).is_some();
        ensure!(
            self.coverage.as_ref().is_none_or(has_budget),
            "[checks.coverage] has no budget; set `lines`, `branches` or `changed_lines`"
        );
        ensure!(
            self.deps.as_ref().is_none_or(|table| !table.forbid.is_empty()),
            "[checks.deps] forbids nothing; add to `forbid`"
        );
        Ok(())
    }
}
