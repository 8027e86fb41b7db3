//! The lines that a change adds or alters.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::Git;
use crate::repo::paths;

impl Git {
    /// For each of the source files, by their numbers in the working tree. In a file that git does not track, all are new.
    pub fn changed_lines(
        &self,
        base: &str,
        files: &[String],
        by_products: &[&str],
    ) -> Result<BTreeMap<String, BTreeSet<u32>>> {
        let untracked = self.untracked(by_products)?;
        let mut changed = BTreeMap::new();
        for file in files.iter().filter(|file| paths::is_code(file)) {
            let lines: BTreeSet<u32> = if untracked.contains(file) {
                crate::repo::files::read(self.0.join(file))
                    .unwrap_or_default()
                    .split(|byte| *byte == b'\n')
                    .zip(1..)
                    .map(|(_, number)| number)
                    .collect()
            } else {
                let exactly =
                    ["--no-ext-diff", "--no-textconv", "--no-color", "--text", "--unified=0", "--inter-hunk-context=0"];
                self.line(&[&["--literal-pathspecs", "diff"], &exactly[..], &[base, "--", file]].concat())?
                    .lines()
                    .filter_map(added_by)
                    .flatten()
                    .collect()
            };
            changed.extend((!lines.is_empty()).then(|| (file.clone(), lines)));
        }
        Ok(changed)
    }
}

/// Reads a header such as `@@ -3,2 +4,5 @@`.
fn added_by(line: &str) -> Option<std::ops::Range<u32>> {
    let new = line.strip_prefix("@@ ")?.split(' ').nth(1)?.strip_prefix('+')?;
    let (start, count) = new.split_once(',').unwrap_or((new, "1"));
    let start: u32 = start.parse().ok()?;
    Some(start..start.checked_add(count.parse().ok()?)?)
}
