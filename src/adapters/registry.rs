//! The list of built-in adapters, and the questions that concern them all.

use std::path::Path;

use anyhow::{Context, Result};

use super::serve::server::Setup;
use super::{BuiltIn, cmake, dotnet, go, jvm, node, python, rust, suites};
use crate::repo::paths::has_name;

pub const BUILT_IN: &[BuiltIn] =
    &[cmake::ADAPTER, dotnet::ADAPTER, go::ADAPTER, jvm::ADAPTER, node::ADAPTER, python::ADAPTER, rust::ADAPTER];
/// All but CMake, whose files stand in any folder of a project, and in the packages of any language.
pub const WITH_PACKAGES: &[BuiltIn] = BUILT_IN.split_at(1).1;

pub fn find(name: &str) -> Option<&'static BuiltIn> {
    BUILT_IN.iter().find(|built_in| built_in.name == name)
}

pub fn names() -> String {
    BUILT_IN.iter().map(|built_in| built_in.name).collect::<Vec<_>>().join(", ")
}

/// The adapter that answers for a file of this name.
pub fn covering(path: &str) -> Option<&'static str> {
    let covers = |built_in: &&BuiltIn| has_name(built_in.files, path) || has_name(built_in.manifests, path);
    WITH_PACKAGES.iter().find(covers).map(|built_in| built_in.name)
}

/// Whether an adapter finds no tests without a file of this name.
pub fn is_needed_manifest(path: &str) -> bool {
    BUILT_IN.iter().any(|built_in| built_in.needs_manifest && built_in.is_manifest(path))
}

pub fn has_manifest(folder: &Path) -> bool {
    let is_manifest = |name: &str| WITH_PACKAGES.iter().any(|built_in| has_name(built_in.manifests, name));
    folder.read_dir().into_iter().flatten().flatten().any(|entry| is_manifest(&entry.file_name().to_string_lossy()))
}

/// Ignore patterns for the untracked files that any language's tools leave behind.
pub fn by_products() -> Vec<&'static str> {
    BUILT_IN.iter().flat_map(|built_in| built_in.by_products).copied().collect()
}

pub fn toolchain_variables() -> impl Iterator<Item = &'static str> {
    let others = ["JULIA_DEPOT_PATH", "JULIA_PROJECT", "JULIA_LOAD_PATH", "ASDF_DIR", "ASDF_DATA_DIR", "MISE_DATA_DIR"];
    BUILT_IN.iter().flat_map(|built_in| built_in.variables).copied().chain(others)
}

/// `suite` is the declaration of a suite, as JSON, if that is what `name` stands for.
pub fn serve(name: &str, suite: Option<&str>, prefix: &[String]) -> Result<()> {
    super::serve::prefix::enter(prefix, &std::env::current_dir()?);
    let mut adapter = match suite {
        Some(json) => suites::start(name, serde_json::from_str(json)?, by_products()),
        None => {
            let built_in = find(name)
                .with_context(|| format!("there is no built-in adapter `{name}`; choose one of {}", names()))?;
            let manifests = WITH_PACKAGES.iter().flat_map(|built_in| built_in.manifests).copied().collect();
            let (name, signals) = (built_in.name, built_in.signals());
            (built_in.start)(Setup { name, signals, by_products: by_products(), manifests })
        }
    };
    // Parsers and the walks over their trees recurse as deeply as the source nests.
    let pool = rayon::ThreadPoolBuilder::new().stack_size(512 << 20).build()?;
    pool.install(move || {
        let served = tamiz_actors::serve(adapter.as_mut(), std::io::stdin().lock(), std::io::stdout().lock());
        // Freeing a large graph piece by piece would only keep the host waiting.
        std::mem::forget(adapter);
        Ok(served?)
    })
}
