//! What the tests that are made of TOML files share: finding the files, and a repository to try one in.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use libtest_mimic::Failed;
use serde::de::DeserializeOwned;

pub const TAMIZ: &str = env!("CARGO_BIN_EXE_tamiz");

/// Texts by path.
pub type Files = BTreeMap<String, String>;

/// The TOML files in a folder under `tests`, each with its name.
pub fn cases_in(folder: &str) -> Vec<(String, PathBuf)> {
    let entries = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(folder)).unwrap();
    let mut cases: Vec<_> = entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "toml"))
        .map(|path| (path.file_stem().unwrap().to_string_lossy().into_owned(), path))
        .collect();
    assert!(!cases.is_empty(), "tests/{folder} has no cases");
    cases.sort();
    cases
}

pub fn read<Case: DeserializeOwned>(path: &Path) -> Result<Case, Failed> {
    Ok(toml::from_str(&std::fs::read_to_string(path)?)?)
}

/// A git repository, whose commands see neither the user's git settings nor a CI engine's variables.
pub struct Repository {
    pub root: PathBuf,
    env: BTreeMap<String, String>,
}

impl Repository {
    pub fn new(root: PathBuf, variables: BTreeMap<String, String>) -> Result<Self, Failed> {
        let mut env: BTreeMap<_, _> = std::env::vars().filter(|(name, _)| !is_foreign(name)).collect();
        env.insert("GIT_CONFIG_GLOBAL".into(), "/dev/null".into());
        for role in ["AUTHOR", "COMMITTER"] {
            env.insert(format!("GIT_{role}_NAME"), "test".into());
            env.insert(format!("GIT_{role}_EMAIL"), "test@example.com".into());
        }
        env.extend(variables);
        std::fs::create_dir_all(&root)?;
        let repository = Self { root, env };
        repository.must("git init --quiet --initial-branch=main")?;
        Ok(repository)
    }

    /// A file that starts with `#!` is made executable.
    pub fn commit(&self, files: &Files, deleted: &[String]) -> Result<(), Failed> {
        for path in deleted {
            std::fs::remove_file(self.root.join(path))?;
        }
        for (path, text) in files {
            let path = self.root.join(path);
            std::fs::create_dir_all(path.parent().unwrap())?;
            std::fs::write(&path, text)?;
            if text.starts_with("#!") {
                std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o755))?;
            }
        }
        self.must("git add --all; git commit --quiet --allow-empty --message change").map(drop)
    }

    pub fn shell(&self, script: &str) -> Result<Output, Failed> {
        let mut command = Command::new("bash");
        command.args(["-ec", script]).current_dir(&self.root).env_clear().envs(&self.env).stdin(Stdio::null());
        Ok(command.output()?)
    }

    pub fn must(&self, script: &str) -> Result<Output, Failed> {
        let output = self.shell(script)?;
        if output.status.success() {
            Ok(output)
        } else {
            Err(format!("`{}` ended with {}\n{}", script.trim(), output.status, said(&output)).into())
        }
    }
}

pub fn said(output: &Output) -> String {
    format!("{}{}", String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr))
}

fn is_foreign(name: &str) -> bool {
    let starts = ["CI_", "GIT_DIR", "GIT_INDEX", "GITHUB_", "GITLAB_", "BUILDKITE", "CIRCLE", "NEXTEST", "OTEL_"];
    ["CI", "CARGO_TARGET_DIR", "VIRTUAL_ENV"].contains(&name) || starts.iter().any(|start| name.starts_with(start))
}
